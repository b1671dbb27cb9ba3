//! The soft limit on open files, which a process with many peers outgrows.

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
use std::io;
use std::os::fd::AsRawFd;

/// The soft limit that most systems start with. A lower one is raised to this in one step.
const USUAL_LIMIT: u64 = 1024;

/// Opens a descriptor, and doubles the soft limit, up to the hard one, once three quarters of it are used. The last
/// quarter is left for the program, whose own files must still open.
pub fn open_with_room<T: AsRawFd>(open: impl Fn() -> io::Result<T>) -> io::Result<T> {
    loop {
        let outcome = open();
        let (soft, hard) = getrlimit(RLIMIT_NOFILE)?;
        // The kernel gives out the lowest free number.
        let is_short = match &outcome {
            Ok(descriptor) => descriptor.as_raw_fd() as u64 >= soft / 4 * 3,
            Err(cause) => cause.raw_os_error() == Some(libc::EMFILE),
        };
        let raise = || setrlimit(RLIMIT_NOFILE, (2 * soft).max(USUAL_LIMIT).min(hard), hard).is_ok();
        if !(is_short && soft < hard && raise()) || outcome.is_ok() {
            return outcome;
        }
    }
}

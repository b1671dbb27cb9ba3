//! The soft limit on open files, which a process with many peers outgrows.

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
use std::io;
use std::os::fd::AsRawFd;

/// The soft limit that most systems start with. A lower one is raised to this in one step.
const USUAL_LIMIT: u64 = 1024;

/// Opens a descriptor, and raises the soft limit if that stands in the way or soon will.
pub fn open_with_room<T: AsRawFd>(open: impl Fn() -> io::Result<T>) -> io::Result<T> {
    loop {
        match open() {
            Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) && raise_if(|_| true) => {}
            outcome => return outcome.inspect(keep_room_above),
        }
    }
}

/// Raises the soft limit once three quarters of it are used, so that the program's own files still open.
pub fn keep_room_above(newest: &impl AsRawFd) {
    // The kernel gives out the lowest free number.
    raise_if(|soft| newest.as_raw_fd() as u64 >= soft / 4 * 3);
}

/// Doubles the soft limit, up to the hard one, and says whether it has risen.
fn raise_if(is_too_low: impl Fn(u64) -> bool) -> bool {
    getrlimit(RLIMIT_NOFILE).is_ok_and(|(soft, hard)| {
        soft < hard && is_too_low(soft) && setrlimit(RLIMIT_NOFILE, (2 * soft).max(USUAL_LIMIT).min(hard), hard).is_ok()
    })
}

//! Dying with another process, with no thread or signal handler to watch it.
//!
//! A lifeline is the reading end of a pipe to which nothing is written. When the writing end closes, however its
//! holder died, the kernel sends the signal for asynchronous input, and that signal can be chosen to be SIGKILL.

use nix::errno::Errno;
use std::os::fd::{AsRawFd, BorrowedFd};

/// From `<fcntl.h>`; the libc crate lacks it for glibc.
const F_SETSIG: libc::c_int = 10;

/// `victim` is a process, or a process group if negative. Each opening of the pipe has one victim, and acts while
/// any process holds it open.
pub fn arm(lifeline: BorrowedFd<'_>, victim: libc::pid_t) -> nix::Result<()> {
    for (command, argument) in [(libc::F_SETOWN, victim), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)] {
        // SAFETY: these commands take an integer and touch no memory.
        Errno::result(unsafe { libc::fcntl(lifeline.as_raw_fd(), command, argument) })?;
    }
    Ok(())
}

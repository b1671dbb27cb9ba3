//! Dying with another process, with no thread or signal handler to watch it.
//!
//! A lifeline is the reading end of a pipe to which nothing is written. When the writing end closes, however its
//! holder died, the kernel sends the signal for asynchronous input, and that signal can be chosen to be SIGKILL.

use super::thread;
use crate::error::{Doing, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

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

/// Makes this process the victim. The kernel spares process 1 of a PID namespace the signal, so that needs a thread.
pub fn arm_for_self(lifeline: BorrowedFd<'_>) -> Result<()> {
    const DOING: &str = "tying this rank's life to mpiexec's";
    let pid = std::process::id();
    if pid != 1 {
        return arm(lifeline, pid as libc::pid_t).doing(DOING);
    }
    let lifeline = lifeline.try_clone_to_owned().doing(DOING)?;
    let watch = move || {
        while poll(&mut [PollFd::new(lifeline.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) != Ok(1) {}
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(128 + libc::SIGKILL) }
    };
    thread::spawn_quiet("starling-lifeline", watch).map(drop)
}

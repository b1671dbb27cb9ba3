//! An asymmetric fence: [`light`] and [`heavy`] order memory as two full fences would, and only the second costs.

use libc::{MEMBARRIER_CMD_PRIVATE_EXPEDITED, MEMBARRIER_CMD_QUERY, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

fn membarrier(command: libc::c_int) -> libc::c_long {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }
}

/// Linux has had it since 4.14, but a sandbox may deny it.
pub fn is_supported() -> bool {
    let commands = membarrier(MEMBARRIER_CMD_QUERY);
    commands > 0 && commands & libc::c_long::from(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0
}

#[inline(always)]
pub fn light() {
    compiler_fence(SeqCst);
}

fn run(command: libc::c_int) {
    assert!(membarrier(command) == 0, "membarrier: {}", std::io::Error::last_os_error());
}

/// The first call takes milliseconds, so it is left until a heavy fence is near.
pub fn register() {
    run(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

/// Makes each running thread of the process execute a full fence.
pub fn heavy() {
    register();
    run(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

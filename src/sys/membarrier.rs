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

/// Makes each running thread of the process execute a full fence. Registering takes milliseconds, so it is left to here.
pub fn heavy() {
    for command in [MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, MEMBARRIER_CMD_PRIVATE_EXPEDITED] {
        assert!(membarrier(command) == 0, "membarrier: {}", std::io::Error::last_os_error());
    }
}

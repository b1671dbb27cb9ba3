//! The program's signal handlers, and the system calls that they may interrupt.

use std::ffi::c_int;
use std::io;

/// What the process does on `signal` now. All zeros, which is the default action, for a number that is no signal.
pub fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the call only reads the current one.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

/// Repeats a call until it is not interrupted.
pub fn restarting<T, E: Into<io::Error>>(mut call: impl FnMut() -> Result<T, E>) -> io::Result<T> {
    loop {
        match call().map_err(Into::into) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

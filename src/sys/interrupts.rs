//! System calls that the program's signal handlers may interrupt.

use std::io;

/// Repeats a call until it is not interrupted.
pub fn restarting<T, E: Into<io::Error>>(mut call: impl FnMut() -> Result<T, E>) -> io::Result<T> {
    loop {
        match call().map_err(Into::into) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

//! The description of itself that each entry point passes to the shell.

use starling::sys::lock;

/// What is known of a call at compile time.
pub struct Call {
    pub name: &'static str,
    pub takes_lock: bool,
    /// Whether its last argument is the place for a new request.
    pub makes_request: bool,
}

impl Call {
    #[inline(always)]
    pub(super) fn enter(&'static self) -> Option<lock::Entered> {
        self.takes_lock.then(lock::enter)
    }
}

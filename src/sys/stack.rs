//! Tells whether a local variable of the program's still exists, by unwinding the stack.

use super::thread;
use std::ffi::{c_int, c_void};

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

/// One activation of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    thread: u64,
    /// The caller's stack pointer. The function's variables lie below it.
    top: usize,
    return_address: usize,
}

impl Frame {
    /// `None` unless the address is on this thread's stack.
    pub fn holding(address: usize) -> Option<Frame> {
        let innermost = 0u8;
        (address > (&raw const innermost).addr()).then(|| Frame::first_above(address))?
    }

    /// False where that cannot be known, as from another thread.
    pub fn has_returned(self) -> bool {
        self.thread == thread::current_id() && Frame::first_above(self.top - 1).is_some_and(|found| found != self)
    }

    fn first_above(address: usize) -> Option<Frame> {
        unsafe extern "C" fn visit(context: *mut c_void, state: *mut c_void) -> c_int {
            // SAFETY: the unwinder passes its context, and the pointer from below.
            let (top, return_address, (address, found)) = unsafe {
                (_Unwind_GetCFA(context), _Unwind_GetIP(context), &mut *state.cast::<(usize, Option<Frame>)>())
            };
            *found = (top > *address).then(|| Frame { thread: thread::current_id(), top, return_address });
            // Anything but zero ends the walk.
            found.is_some().into()
        }
        let mut state: (usize, Option<Frame>) = (address, None);
        // SAFETY: `visit` gets the type that it expects.
        unsafe { _Unwind_Backtrace(visit, (&raw mut state).cast()) };
        state.1
    }
}

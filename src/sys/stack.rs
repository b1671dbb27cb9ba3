//! Unwinds the stack: to find a caller, or to tell whether a local variable of the program's still exists.

use super::thread;
use std::ffi::{c_int, c_void};

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

/// Calls `visit` with each frame's caller's stack pointer and return address, from the innermost, until it gives a value.
pub fn find_frame<T>(mut visit: impl FnMut(usize, usize) -> Option<T>) -> Option<T> {
    type Step<'a> = &'a mut dyn FnMut(usize, usize) -> bool;
    unsafe extern "C" fn call(context: *mut c_void, step: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its context, and the pointer from below. Anything but zero ends the walk.
        unsafe { (*step.cast::<Step>())(_Unwind_GetCFA(context), _Unwind_GetIP(context)).into() }
    }
    let mut found = None;
    let mut step: Step = &mut |top, return_address| {
        found = visit(top, return_address);
        found.is_some()
    };
    // SAFETY: `call` gets the type that it expects.
    unsafe { _Unwind_Backtrace(call, (&raw mut step).cast()) };
    found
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
        find_frame(|top, return_address| {
            (top > address).then(|| Frame { thread: thread::current_id(), top, return_address })
        })
    }
}

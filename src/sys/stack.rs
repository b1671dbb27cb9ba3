//! Unwinds the stack: to find a caller, or to tell whether a local variable of the program's still exists.

use super::thread;
use rustc_hash::FxHashMap;
use std::ffi::{c_int, c_void};

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: *mut c_int) -> usize;
}

/// Where a function will go on.
pub(super) struct Continuation {
    /// Its stack pointer.
    top: usize,
    pub address: usize,
    /// By a signal. Otherwise the address is one to return to.
    pub is_interrupted: bool,
}

/// Calls `visit` for each frame from the innermost, until it gives a value. Allocates nothing.
pub(super) fn find_frame<T>(mut visit: impl FnMut(Continuation) -> Option<T>) -> Option<T> {
    type Step<'a> = &'a mut dyn FnMut(Continuation) -> bool;
    unsafe extern "C" fn call(context: *mut c_void, step: *mut c_void) -> c_int {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder passes its context, and the pointer from below. Anything but zero ends the walk.
        unsafe {
            let (top, address) = (_Unwind_GetCFA(context), _Unwind_GetIPInfo(context, &mut is_interrupted));
            (*step.cast::<Step>())(Continuation { top, address, is_interrupted: is_interrupted != 0 }).into()
        }
    }
    let mut found = None;
    let mut step: Step = &mut |continuation| {
        found = visit(continuation);
        found.is_some()
    };
    // SAFETY: `call` gets the type that it expects.
    unsafe { _Unwind_Backtrace(call, (&raw mut step).cast()) };
    found
}

/// Unwinding takes a microsecond, so this remembers where earlier walks have found their return addresses.
#[derive(Default)]
pub struct Walker {
    /// By the name of a walk and the stack pointer that it began at: each return address, after its place.
    trails: FxHashMap<(&'static str, usize), Vec<(usize, usize)>>,
}

impl Walker {
    /// Calls `visit` with each return address from the innermost, until it gives a value. It may start again with a
    /// new state. Walks of the same name are quick if they pass the same frames, but for the last.
    #[inline(never)]
    pub fn find<S: Default, T>(
        &mut self,
        name: &'static str,
        mut visit: impl FnMut(&mut S, usize) -> Option<T>,
    ) -> Option<T> {
        let innermost = 0u8;
        let origin = (&raw const innermost).addr();
        // SAFETY: it is only given places between this frame and one that the unwinder has found above the same origin.
        let read = |place| unsafe { std::ptr::with_exposed_provenance::<usize>(place).read_volatile() };
        let (trail, mut state) = (self.trails.entry((name, origin)).or_default(), S::default());
        // While the return addresses are the same, so are the functions, and with them the sizes of their frames.
        for &(place, earlier) in trail.iter() {
            match visit(&mut state, read(place)) {
                None if read(place) == earlier => {}
                None => break,
                found => return found,
            }
        }
        trail.clear();
        let mut state = S::default();
        let found = find_frame(|Continuation { top, address, .. }| {
            let place = top.checked_sub(size_of::<usize>()).filter(|&place| place > origin)?;
            trail.push((place, address));
            visit(&mut state, address)
        });
        // Only some processors keep a return address at the top of its frame.
        if found.is_none() || trail.iter().any(|&(place, address)| read(place) != address) {
            trail.clear();
        }
        found
    }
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
        find_frame(|Continuation { top, address: return_address, .. }| {
            (top > address).then(|| Frame { thread: thread::current_id(), top, return_address })
        })
    }
}

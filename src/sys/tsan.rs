//! Tells ThreadSanitizer what it cannot see. It intercepts the library's calls of `malloc`, `memcpy` and the like,
//! but not the atomics that order them.

use super::loader;
use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

/// From `<sanitizer/tsan_interface.h>`.
type Synchronize = unsafe extern "C" fn(*const c_void);
/// A dynamic annotation, which takes a file and a line.
type Annotate = unsafe extern "C" fn(*const c_char, c_int);

struct Interface {
    acquire: Synchronize,
    release: Synchronize,
    begin_ignoring: Annotate,
    end_ignoring: Annotate,
}

static INTERFACE: OnceLock<Interface> = OnceLock::new();

/// Until this is called, and in a program without the sanitizer, the rest does nothing.
pub fn attach() {
    // SAFETY: the types are those of the sanitizer's functions.
    let find = || unsafe {
        Some(Interface {
            acquire: loader::global_function(c"__tsan_acquire")?,
            release: loader::global_function(c"__tsan_release")?,
            begin_ignoring: loader::global_function(c"AnnotateIgnoreWritesBegin")?,
            end_ignoring: loader::global_function(c"AnnotateIgnoreWritesEnd")?,
        })
    };
    if let Some(interface) = find() {
        INTERFACE.get_or_init(|| interface);
    }
}

pub fn is_running() -> bool {
    INTERFACE.get().is_some()
}

/// What follows happens after every earlier [`release`] of the same object.
#[inline]
pub fn acquire<T>(object: &T) {
    if let Some(interface) = INTERFACE.get() {
        crate::sys::unlikely();
        // SAFETY: the address is only a key.
        unsafe { (interface.acquire)(std::ptr::from_ref(object).cast()) }
    }
}

#[inline]
pub fn release<T>(object: &T) {
    if let Some(interface) = INTERFACE.get() {
        crate::sys::unlikely();
        // SAFETY: the address is only a key.
        unsafe { (interface.release)(std::ptr::from_ref(object).cast()) }
    }
}

/// Hides this thread's reads and writes.
pub fn ignoring(body: impl FnOnce()) {
    let Some(interface) = INTERFACE.get() else { return body() };
    // SAFETY: it takes any string and number.
    let annotate = |annotation: Annotate| unsafe { annotation(c"".as_ptr(), 0) };
    annotate(interface.begin_ignoring);
    body();
    annotate(interface.end_ignoring);
}

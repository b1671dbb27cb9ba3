//! Recursion into types that are nested to any depth, as when a program appends one field at a time.
//!
//! Only lists of different parts nest without bound: a repeat at least doubles the size, which has 63 bits.

/// So many levels fit on any thread's stack.
const SHALLOW: usize = 32;
/// Holds a shallow type and all repeats, in an unoptimized build too.
const RED_ZONE: usize = 256 << 10;
const STACK_SEGMENT: usize = 4 << 20;

/// Goes one level down, in a list that has `depth` more below it.
#[inline(always)]
pub(super) fn descend<R>(depth: usize, level: impl FnOnce() -> R) -> R {
    if depth < SHALLOW {
        level()
    } else {
        crate::sys::cold_path(|| stacker::maybe_grow(RED_ZONE, STACK_SEGMENT, level))
    }
}

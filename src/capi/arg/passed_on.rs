//! What a Fortran call has and C's arguments cannot say, kept by the thread while the call is under way.
//!
//! A tool that wraps the C name passes a Fortran callback on as if it were C's, and this tells its language again.

use super::Raw;
use std::cell::RefCell;

/// The name of a datatype for all the partitions of an array section.
pub const SECTION: &str = "the section";

thread_local! {
    static ARGUMENTS: RefCell<Vec<Raw>> = const { RefCell::new(Vec::new()) };
}

pub fn during<R>(arguments: &[Raw], call: impl FnOnce() -> R) -> R {
    if arguments.is_empty() {
        return call();
    }
    ARGUMENTS.with_borrow_mut(|all| all.extend(arguments));
    let result = call();
    ARGUMENTS.with_borrow_mut(|all| all.truncate(all.len() - arguments.len()));
    result
}

/// A C program may call MPI from a thread's destructor, when the list is gone.
fn find(is_wanted: impl Fn(&Raw) -> bool) -> Option<Raw> {
    ARGUMENTS.try_with(|all| all.borrow().iter().copied().rfind(is_wanted)).ok()?
}

/// The argument as Fortran gave it, if it did.
pub(super) fn restore(raw: Raw) -> Raw {
    find(|given| given.bits() == raw.bits() && given.parameter() == raw.parameter()).unwrap_or(raw)
}

pub fn named(name: &str) -> Option<Raw> {
    find(|given| given.parameter() == name)
}

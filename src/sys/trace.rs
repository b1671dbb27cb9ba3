//! Shows the simulation which bytes the library copies, reduces and signals in, so that it can count who uses each cache
//! line. An optimized build has none of this.

use std::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// An atomic read-modify-write.
    Update,
}

pub type Observer = fn(start: usize, len: usize, Access);

thread_local! {
    pub static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) };
}

#[inline(always)]
pub fn bytes(start: *const u8, len: usize, access: Access) {
    if cfg!(debug_assertions)
        && let Some(observer) = OBSERVER.get()
    {
        observer(start.addr(), len, access);
    }
}

#[inline(always)]
pub fn copy(from: *const u8, to: *mut u8, len: usize) {
    bytes(from, len, Access::Read);
    bytes(to, len, Access::Write);
}

#[inline(always)]
pub fn value<T>(value: &T, access: Access) -> &T {
    bytes(std::ptr::from_ref(value).cast(), size_of::<T>(), access);
    value
}

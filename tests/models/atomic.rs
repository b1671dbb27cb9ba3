//! Atomics with the layout of the real ones. Each holds only its first value, and its address names one of loom's.

use crate::checker::{atomic_at, granted};
use real_std::rc::Rc;
use real_std::sync::atomic::Ordering;

pub type AtomicBool = Atomic<bool>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicU16 = Atomic<u16>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;

#[derive(Default)]
#[repr(transparent)]
pub struct Atomic<T>(T);

pub trait Word: Copy + Into<u64> {
    fn from_bits(bits: u64) -> Self;
}

impl Word for bool {
    fn from_bits(bits: u64) -> bool {
        bits != 0
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Word for $integer {
            fn from_bits(bits: u64) -> $integer {
                bits as $integer
            }
        }
    )*};
}

integers!(u8, u16, u32, u64);

macro_rules! updates {
    ($($name:ident),*) => {$(
        #[track_caller]
        pub fn $name(&self, value: T, order: Ordering) -> T {
            T::from_bits(self.model().$name(value.into(), granted(order)))
        }
    )*};
}

impl<T: Word> Atomic<T> {
    pub const fn new(value: T) -> Atomic<T> {
        Atomic(value)
    }

    fn model(&self) -> Rc<loom::sync::atomic::AtomicU64> {
        atomic_at(core::ptr::from_ref(self).addr(), self.0.into())
    }

    #[track_caller]
    pub fn load(&self, order: Ordering) -> T {
        T::from_bits(self.model().load(granted(order)))
    }

    /// Loom would let another thread's swap both miss a plain store and outlast it, which C11 forbids.
    #[track_caller]
    pub fn store(&self, value: T, order: Ordering) {
        self.model().swap(value.into(), granted(order));
    }

    updates!(swap, fetch_add, fetch_sub, fetch_or, fetch_and, fetch_max);

    #[track_caller]
    pub fn compare_exchange(&self, old: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T> {
        let outcome = self.model().compare_exchange(old.into(), new.into(), granted(success), failure);
        outcome.map(T::from_bits).map_err(T::from_bits)
    }
}

//! The locks of one rank's window. Neighbours take them directly, and the rank's service takes them for the others.

use crate::group::Proc;
use crate::pml::{Pml, until};
use crate::sys::host_memory::Shared;
use serde::{Deserialize, Serialize};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

const EXCLUSIVE: u32 = u32::MAX;
const SPINS_BEFORE_YIELD: u32 = 128;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LockKind {
    Shared,
    Exclusive,
}

#[derive(Default)]
#[repr(C, align(128))]
pub struct Control {
    /// The number of shared locks, or `EXCLUSIVE`. A waiting exclusive lock does not hold up a shared one, since
    /// those who share may be waiting for each other.
    holders: AtomicU32,
    waiters: AtomicU32,
    /// Held during an accumulate operation, which makes it atomic for any operation, type and alignment.
    is_updating: AtomicBool,
}

// SAFETY: only atomics, and zero is a window that nobody has locked.
unsafe impl Shared for Control {}

impl Control {
    /// Pairs with the subtraction in `unlock`.
    #[inline]
    pub fn try_lock(&self, kind: LockKind) -> bool {
        let admit = |holders| match kind {
            LockKind::Exclusive => (holders == 0).then_some(EXCLUSIVE),
            LockKind::Shared => (holders != EXCLUSIVE).then(|| holders + 1),
        };
        self.holders.fetch_update(SeqCst, SeqCst, admit).is_ok()
    }

    pub async fn lock(&self, kind: LockKind) {
        if !self.try_lock(kind) {
            self.waiters.fetch_add(1, SeqCst);
            until(|| self.try_lock(kind)).await;
            self.waiters.fetch_sub(1, Relaxed);
        }
    }

    /// Whoever waits is among the `neighbours`. Either this sees the waiter, or the waiter sees the lock free.
    #[inline]
    pub fn unlock(&self, kind: LockKind, pml: &Pml, neighbours: &[Proc]) {
        self.holders.fetch_sub(if kind == LockKind::Exclusive { EXCLUSIVE } else { 1 }, SeqCst);
        if self.waiters.load(SeqCst) != 0 {
            neighbours.iter().for_each(|&neighbour| pml.wake(neighbour));
        }
    }

    /// `update` must not wait for anything.
    #[inline]
    pub fn atomically<T>(&self, update: impl FnOnce() -> T) -> T {
        // Acquire pairs with the Release below.
        while self.is_updating.swap(true, Acquire) {
            self.await_update();
        }
        let result = update();
        self.is_updating.store(false, Release);
        result
    }

    #[cold]
    fn await_update(&self) {
        let mut spins = 0;
        while self.is_updating.load(Relaxed) {
            if spins < SPINS_BEFORE_YIELD {
                spins += 1;
                std::hint::spin_loop();
            } else {
                std::thread::yield_now();
            }
        }
    }
}

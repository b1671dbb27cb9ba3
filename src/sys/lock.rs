//! The library lock. It makes all the code above it single-threaded.
//!
//! Every procedure runs inside [`enter`]. The lock is let go only while a call waits or runs a callback, so
//! shared state needs no more than `Rc`, `Cell` and `RefCell`. A program that has promised to call from one
//! thread at a time turns the lock off, and then pays one predictable branch.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

/// On until initialization says otherwise: sessions may be started from several threads at once.
const ENABLED: u32 = 1;
/// Calls run their hooks. It shares a word with the lock's switch, so that one branch passes by both.
const OBSERVED: u32 = 2;
static MODE: AtomicU32 = AtomicU32::new(ENABLED | OBSERVED);
static LOCK: Lock = Lock::new();

/// Unlocking is a plain store: a read-modify-write there would wait for a message just sent to reach the other core.
/// So nobody wakes a contender, which polls instead.
struct Lock {
    held: AtomicBool,
    contenders: AtomicU32,
}

impl Lock {
    const fn new() -> Lock {
        Lock { held: AtomicBool::new(false), contenders: AtomicU32::new(0) }
    }

    /// Acquire pairs with the Release in `unlock`.
    #[inline]
    fn try_lock(&self) -> bool {
        !self.held.swap(true, Acquire)
    }

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.contend();
        }
    }

    #[cold]
    fn contend(&self) {
        self.contenders.fetch_add(1, Relaxed);
        let mut attempts = 0u32;
        while self.held.load(Relaxed) || !self.try_lock() {
            attempts = attempts.saturating_add(1);
            match attempts {
                ..32 => std::hint::spin_loop(),
                32..1024 => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(50)),
            }
        }
        self.contenders.fetch_sub(1, Relaxed);
    }

    #[inline]
    fn unlock(&self) {
        self.held.store(false, Release);
    }
}

/// Proof that this thread is inside the library.
pub struct Entered(());

#[inline]
pub fn enter() -> Entered {
    if is_enabled() {
        LOCK.lock();
    }
    Entered(())
}

/// Runs a call inside the library, between its hooks if calls are observed.
#[inline(always)]
pub fn observed<T>(before: impl FnOnce(), call: impl FnOnce() -> T, after: impl FnOnce(&T)) -> T {
    let mode = MODE.load(Relaxed);
    if mode != 0 {
        if mode & ENABLED != 0 {
            LOCK.lock();
        }
        if mode & OBSERVED != 0 {
            before();
        }
    }
    let result = call();
    let mode = MODE.load(Relaxed);
    if mode != 0 {
        if mode & OBSERVED != 0 {
            after(&result);
        }
        if mode & ENABLED != 0 {
            LOCK.unlock();
        }
    }
    result
}

/// From inside the library, as is any change of mode.
pub fn set_observed(observed: bool) {
    switch(OBSERVED, observed);
}

/// Gives the old state.
fn switch(bit: u32, on: bool) -> bool {
    let mode = MODE.load(Relaxed);
    MODE.store(if on { mode | bit } else { mode & !bit }, Relaxed);
    mode & bit != 0
}

/// For a background thread, which has nothing to do while another thread is inside.
pub fn try_enter() -> Option<Entered> {
    assert!(is_enabled(), "a second thread needs the lock");
    LOCK.try_lock().then(|| Entered(()))
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if is_enabled() {
            LOCK.unlock();
        }
    }
}

#[inline]
pub fn is_enabled() -> bool {
    MODE.load(Relaxed) & ENABLED != 0
}

/// Turns the lock on or off, from inside the library.
pub fn set_enabled(enabled: bool) {
    match (switch(ENABLED, enabled), enabled) {
        (false, true) => LOCK.lock(),
        (true, false) => LOCK.unlock(),
        _ => {}
    }
}

/// Runs a callback or a sleep outside the library. No `RefCell` may be borrowed across it.
#[inline]
pub fn released<T>(outside: impl FnOnce() -> T) -> T {
    drop(Entered(()));
    let result = outside();
    std::mem::forget(enter());
    result
}

/// Whether another thread is waiting to come in.
#[inline]
pub fn is_contended() -> bool {
    LOCK.contenders.load(Relaxed) != 0
}

/// A static that the library lock protects.
pub struct Guarded<T>(T);

// SAFETY: by the contract of `new`, one thread at a time reaches the value.
unsafe impl<T> Sync for Guarded<T> {}
// SAFETY: likewise, and a reference has nothing to drop.
unsafe impl<T> Send for Guarded<&T> {}

impl<T> Guarded<T> {
    /// # Safety
    /// The value may be used only inside [`enter`].
    pub const unsafe fn new(value: T) -> Guarded<T> {
        Guarded(value)
    }
}

impl<T> Deref for Guarded<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

//! The library lock. It makes all the code above it single-threaded.
//!
//! Every procedure runs inside [`enter`]. The lock is let go only while a call waits or runs a callback, so
//! shared state needs no more than `Rc`, `Cell` and `RefCell`.
//!
//! It is a biased lock. The thread that has the bias comes and goes with plain stores. Any other thread revokes the
//! bias, for good, by Dekker's protocol with an asymmetric fence. So every call is safe from every thread, whatever
//! level of thread support the program has asked for.

use super::{membarrier, thread, tsan};
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

/// No thread has the bias, and all take [`LOCK`].
const SHARED: u64 = 1;
/// Calls run their hooks. It shares a word with the bias, so that one branch passes by both.
const OBSERVED: u64 = 2;
/// The holder of [`LOCK`] waits for the thread with the bias to leave.
const REVOKING: u64 = 4;
/// These flags, and the id of the thread that has the bias.
static MODE: AtomicU64 = AtomicU64::new(SHARED | OBSERVED);
/// Only the thread with the bias writes it.
static IS_INSIDE_BY_BIAS: AtomicBool = AtomicBool::new(false);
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
        let is_taken = !self.held.swap(true, Acquire);
        if is_taken {
            tsan::acquire(self);
        }
        is_taken
    }

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.contend(|| !self.held.load(Relaxed) && self.try_lock());
        }
    }

    /// Counts as a contender until `is_admitted`, so that a call that waits inside lets go.
    #[cold]
    fn contend(&self, is_admitted: impl Fn() -> bool) {
        self.contenders.fetch_add(1, Relaxed);
        let mut attempts = 0u32;
        while !is_admitted() {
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
        tsan::release(self);
        self.held.store(false, Release);
    }
}

/// Proof that this thread is inside the library.
pub struct Entered(());

#[inline]
pub fn enter() -> Entered {
    if !enter_by_bias(OBSERVED) {
        LOCK.lock();
        revoke_bias();
    }
    Entered(())
}

/// For a background thread, which has nothing to do while another thread is inside.
pub fn try_enter() -> Option<Entered> {
    LOCK.try_lock().then(revoke_bias).map(Entered)
}

/// Fails unless this thread has the bias, and no flag is set but the `tolerated` ones.
#[inline(always)]
fn enter_by_bias(tolerated: u64) -> bool {
    let me = thread::current_id();
    let has_bias = || MODE.load(Relaxed) & !tolerated == me;
    if has_bias() {
        IS_INSIDE_BY_BIAS.store(true, Relaxed);
        membarrier::light();
        if has_bias() {
            return true;
        }
        leave_by_bias();
    }
    false
}

/// Release pairs with the Acquire in `revoke_bias`.
#[inline(always)]
fn leave_by_bias() {
    IS_INSIDE_BY_BIAS.store(false, Release);
}

/// By the holder of [`LOCK`]. Either the thread with the bias sees the flag, or this one sees that it is inside.
#[inline]
fn revoke_bias() {
    if !is_shared() {
        std::hint::cold_path();
        MODE.fetch_or(REVOKING, Relaxed);
        membarrier::heavy();
        LOCK.contend(|| !IS_INSIDE_BY_BIAS.load(Acquire));
        set_holder(SHARED);
    }
}

/// To a thread's id, or to [`SHARED`].
fn set_holder(holder: u64) {
    MODE.store(holder | MODE.load(Relaxed) & OBSERVED, Relaxed);
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if is_shared() { LOCK.unlock() } else { leave_by_bias() }
    }
}

/// Runs a call inside the library, between its hooks if calls are observed.
#[inline(always)]
pub fn observed<T>(before: impl FnOnce(), call: impl FnOnce() -> T, after: impl FnOnce(&T)) -> T {
    if !enter_by_bias(0) {
        enter_out_of_line();
        if is_observed() {
            before();
        }
    }
    let result = call();
    if MODE.load(Relaxed) & (SHARED | OBSERVED) == 0 {
        leave_by_bias();
    } else {
        if is_observed() {
            after(&result);
        }
        drop(Entered(()));
    }
    result
}

#[inline(never)]
fn enter_out_of_line() {
    std::mem::forget(enter());
}

#[inline]
fn is_observed() -> bool {
    MODE.load(Relaxed) & OBSERVED != 0
}

/// From inside the library, as is any change of mode.
pub fn stop_observing() {
    MODE.fetch_and(!OBSERVED, Relaxed);
}

/// Whether other threads may be in the middle of calls.
#[inline]
pub fn is_shared() -> bool {
    MODE.load(Relaxed) & SHARED != 0
}

/// Gives the bias to this thread, which is inside. A process does so at most once, since a thread that has lost the
/// bias may still write [`IS_INSIDE_BY_BIAS`].
pub fn take_bias() {
    // ThreadSanitizer is told only of `LOCK`.
    if membarrier::is_supported() && !tsan::is_running() {
        IS_INSIDE_BY_BIAS.store(true, Relaxed);
        set_holder(thread::current_id());
        LOCK.unlock();
    }
}

/// Gives up the bias from inside, which spares the next thread the fence. One that holds [`LOCK`] is revoking it anyway.
pub fn share() {
    if !is_shared() && LOCK.try_lock() {
        set_holder(SHARED);
    }
}

/// Runs a callback or a sleep outside the library. No `RefCell` may be borrowed across it.
#[inline]
pub fn released<T>(outside: impl FnOnce() -> T) -> T {
    // The simulation's threads share no state, and never enter.
    if !is_shared() && !IS_INSIDE_BY_BIAS.load(Relaxed) {
        return outside();
    }
    drop(Entered(()));
    let result = outside();
    enter_out_of_line();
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

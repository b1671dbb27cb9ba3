//! Aging, which keeps a lock from starving anybody.
//!
//! A free lock goes to whoever asks first, since handing it over in strict order would stall on every waiter that has
//! no CPU. But one that has waited too long publishes since when, and younger ones then give way to the oldest.
//!
//! Giving way for good could deadlock: a holder may be waiting for a rank that gives way, as when each takes a shared
//! lock and then enters a barrier. So they give way only in the first half of periods that keep doubling. The oldest
//! gets the lock once a half outlasts the holders, and the others can always go on in the second.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{SystemTime, UNIX_EPOCH};

/// In microseconds. A waiter that only lacks a CPU mostly gets the lock sooner.
const STARVING_AFTER: u64 = 2_000;
/// In microseconds. Half of it outlasts a round trip on a busy host, and is what a mistaken wait costs.
const FIRST_PERIOD: u64 = 1 << 16;

/// Microseconds on the one clock that is the same in all the containers of a host.
#[derive(Clone, Copy)]
pub struct Time(u64);

impl Time {
    pub fn now() -> Time {
        Time(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64)
    }
}

/// The time at which a wait began, then one bit that says whether it is for a shared lock.
#[derive(Clone, Copy)]
pub struct Waiter(u64);

impl Waiter {
    pub fn new(since: Time, is_shared: bool) -> Waiter {
        Waiter(since.0 << 1 | u64::from(is_shared))
    }

    fn age(self, now: Time) -> u64 {
        now.0.abs_diff(self.0 >> 1)
    }

    fn is_shared(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The oldest starving waiter of a lock, or zero.
#[derive(Default)]
#[repr(transparent)]
pub struct Aging(AtomicU64);

impl Aging {
    #[inline]
    pub fn is_anybody_starving(&self) -> bool {
        self.0.load(SeqCst) != 0
    }

    /// Whether the waiter may try the lock. It must ask again and again, since an older one takes its place here.
    pub fn admits(&self, waiter: Waiter, now: Time) -> bool {
        if waiter.age(now) > STARVING_AFTER {
            let _ =
                self.0.fetch_update(SeqCst, SeqCst, |oldest| (oldest == 0 || waiter.0 < oldest).then_some(waiter.0));
        }
        let oldest = Waiter(self.0.load(SeqCst));
        let is_rival = oldest.0 != 0 && oldest.0 < waiter.0 && !(oldest.is_shared() && waiter.is_shared());
        !is_rival || is_in_second_half(oldest.age(now))
    }

    /// For a waiter that has got the lock. Says whether others may have been giving way to it.
    pub fn withdraw(&self, waiter: Waiter) -> bool {
        self.0.compare_exchange(waiter.0, 0, SeqCst, SeqCst).is_ok()
    }
}

fn is_in_second_half(age: u64) -> bool {
    let time = FIRST_PERIOD + age;
    time >> (time.ilog2() - 1) & 1 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_young_give_way_for_longer_and_longer_but_never_for_good() {
        let (aging, at) = (Aging::default(), |periods: f64| Time(1 + (periods * FIRST_PERIOD as f64) as u64));
        let (old, young) = (Waiter::new(at(0.0), false), Waiter::new(at(0.1), true));
        assert!(aging.admits(young, at(0.2)) && aging.admits(old, at(0.2)));
        for (periods, is_admitted) in [(0.4, false), (0.6, true), (1.9, false), (2.1, true), (4.9, false), (5.1, true)]
        {
            assert_eq!(aging.admits(young, at(periods)), is_admitted, "after {periods} periods");
            assert!(aging.admits(old, at(periods)));
        }
        assert!(!aging.withdraw(young) && aging.withdraw(old) && !aging.is_anybody_starving());
    }
}

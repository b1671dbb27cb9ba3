//! Whether a rank is in the library, and so will act on a frame at once. It is only a hint.

use nix::time::ClockId;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const AWAY: u64 = 0;
const WAITING: u64 = u64::MAX;
/// A program that polls again within this time does little else.
const BETWEEN_POLLS: Duration = Duration::from_micros(2);

/// In a line of its own, as its owner writes it often.
#[derive(Default)]
#[repr(C, align(128))]
pub struct PollingFlag {
    /// In nanoseconds of the host's clock.
    until: AtomicU64,
}

fn in_nanoseconds(from_now: Duration) -> u64 {
    ClockId::CLOCK_MONOTONIC.now().map_or(AWAY, |now| (Duration::from(now) + from_now).as_nanos() as u64)
}

impl PollingFlag {
    #[inline(always)]
    pub fn stay(&self) {
        self.until.store(WAITING, Relaxed);
    }

    #[inline(always)]
    pub fn leave(&self) {
        self.until.store(AWAY, Relaxed);
    }

    /// For a program that has polled in vain. Only time tells whether it goes back to computing.
    pub fn linger(&self) {
        self.until.store(in_nanoseconds(BETWEEN_POLLS), Relaxed);
    }

    pub fn is_attentive(&self) -> bool {
        match self.until.load(Relaxed) {
            AWAY => false,
            WAITING => true,
            until => in_nanoseconds(Duration::ZERO) < until,
        }
    }
}

//! How to pass the time while nothing moves: spin, then yield, then sleep.

use std::time::{Duration, Instant};

/// About 30 microseconds of polling shared memory.
const SPINS: u32 = 1024;
/// A poll of the network is a system call.
const SPINS_WITH_NETWORK: u32 = 128;
/// Waking takes tens of microseconds, which is under a percent of a wait this long.
const YIELD_FOR: Duration = Duration::from_millis(10);
/// Where ranks share CPUs, those that yield take turns from those that work.
const CROWDED_YIELD_FOR: Duration = Duration::from_millis(2);
const YIELDS_BETWEEN_CLOCKS: u32 = 16;
const FIRST_NAP: Duration = Duration::from_micros(250);
const LONGEST_NAP: Duration = Duration::from_millis(100);

pub enum Pause {
    Spin,
    Yield,
    Sleep(Duration),
}

/// One unbroken stretch of waiting.
#[derive(Default)]
pub struct WaitPolicy {
    turns: u32,
    yielding_since: Option<Instant>,
    nap: Duration,
}

#[derive(Clone, Copy)]
pub struct Circumstances {
    pub is_crowded: bool,
    pub shares_cpu: bool,
    pub polls_network: bool,
}

impl WaitPolicy {
    #[inline]
    pub fn next(&mut self, now: Circumstances, has_contention: impl FnOnce() -> bool) -> Pause {
        self.turns = self.turns.saturating_add(1);
        if !now.shares_cpu && self.turns < if now.polls_network { SPINS_WITH_NETWORK } else { SPINS } {
            return Pause::Spin;
        }
        self.after_spinning(now, has_contention())
    }

    fn after_spinning(&mut self, now: Circumstances, has_contention: bool) -> Pause {
        if self.nap.is_zero() && !has_contention {
            let limit = if now.is_crowded { CROWDED_YIELD_FOR } else { YIELD_FOR };
            if !self.turns.is_multiple_of(YIELDS_BETWEEN_CLOCKS)
                || self.yielding_since.get_or_insert_with(Instant::now).elapsed() < limit
            {
                return Pause::Yield;
            }
        }
        self.nap = (2 * self.nap).clamp(FIRST_NAP, LONGEST_NAP);
        Pause::Sleep(self.nap)
    }

    /// The next sleep is short again, as it must be after the doorbell is armed anew.
    pub fn shorten_nap(&mut self) {
        self.nap = FIRST_NAP;
    }
}

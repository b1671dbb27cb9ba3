//! How to pass the time while nothing moves: spin, then yield, then sleep.

use std::time::{Duration, Instant};

/// About 30 microseconds of polling shared memory.
const SPINS: u32 = 1024;
/// A poll of the network is a system call.
const SPINS_WITH_NETWORK: u32 = 128;
/// Waking takes tens of microseconds, which is under a percent of a wait this long.
const YIELD_FOR: Duration = Duration::from_millis(10);
/// Where ranks share CPUs, those that yield take turns from those that work.
const OVERSUBSCRIBED_YIELD_FOR: Duration = Duration::from_millis(2);
/// Most waits are over before the first reading. Among hundreds of ranks to a CPU, one yield outlasts the limit.
const YIELDS_BETWEEN_CLOCKS: u32 = 3;
pub const FIRST_SLEEP: Duration = Duration::from_micros(250);
pub const LONGEST_SLEEP: Duration = Duration::from_millis(100);

pub enum Pause {
    Spin,
    Yield,
    Sleep(Duration),
}

#[derive(Default)]
pub struct WaitPolicy {
    turns: u32,
    yielding_since: Option<Instant>,
    sleep: Duration,
}

#[derive(Clone, Copy)]
pub struct Circumstances {
    pub is_oversubscribed: bool,
    pub shares_cpu: bool,
    pub polls_network: bool,
}

impl WaitPolicy {
    #[inline]
    pub fn next(&mut self, now: Circumstances, is_contended: impl FnOnce() -> bool) -> Pause {
        self.turns = self.turns.saturating_add(1);
        if !now.shares_cpu && self.turns < if now.polls_network { SPINS_WITH_NETWORK } else { SPINS } {
            return Pause::Spin;
        }
        self.after_spinning(now, is_contended())
    }

    fn after_spinning(&mut self, now: Circumstances, is_contended: bool) -> Pause {
        if self.sleep.is_zero() && !is_contended {
            let limit = if now.is_oversubscribed { OVERSUBSCRIBED_YIELD_FOR } else { YIELD_FOR };
            if !self.turns.is_multiple_of(YIELDS_BETWEEN_CLOCKS)
                || self.yielding_since.get_or_insert_with(Instant::now).elapsed() < limit
            {
                return Pause::Yield;
            }
        }
        self.sleep = (4 * self.sleep).clamp(FIRST_SLEEP, LONGEST_SLEEP);
        Pause::Sleep(self.sleep)
    }

    /// The next sleep is short again, as it must be after the doorbell is armed anew.
    pub fn shorten_sleep(&mut self) {
        self.sleep = FIRST_SLEEP;
    }
}

//! Whether another program keeps this rank's CPU busy.
//!
//! A yield gives such a rival a whole time slice, while a rank that is woken from its sleep gets the CPU back at once.

use std::ops::Range;
use std::time::{Duration, Instant};

/// A yield this long has lost a time slice.
pub const SLICE: Duration = Duration::from_millis(1);
/// A daemon or a hypervisor takes one now and then. A rival takes this many, each soon after the last.
const SLICES_IN_A_ROW: u32 = 4;
const SOON: Duration = Duration::from_millis(10);
/// Only yielding again shows that a rival has gone.
const REMEMBERED: Duration = Duration::from_millis(250);
/// A rank of a crowd is starved if it runs for less than this part of its share of a single CPU.
const STARVED: u32 = 8;

#[derive(Clone, Copy, Default)]
pub struct Rivals {
    slices_lost: u32,
    /// The end of the latest.
    lost_at: Option<Instant>,
    /// The CPU time that this rank had had by then, if it is in a crowd.
    had_run: Duration,
}

impl Rivals {
    pub fn is_soon_after_loss(self, now: Instant) -> bool {
        self.lost_at.is_some_and(|last| now - last < SOON)
    }

    #[must_use]
    pub fn after_lost_slice(self, slice: Range<Instant>) -> Rivals {
        let is_in_a_row = self.is_soon_after_loss(slice.start);
        Rivals { slices_lost: if is_in_a_row { self.slices_lost + 1 } else { 1 }, lost_at: Some(slice.end), ..self }
    }

    /// In a crowd it is mostly the other ranks that take the time, and then this one gets its turn too.
    #[must_use]
    pub fn after_slice_in_crowd(self, slice: Range<Instant>, has_run: Duration, ranks: u32) -> Rivals {
        let is_starved = |last| has_run.saturating_sub(self.had_run) * ranks * STARVED < slice.end - last;
        Rivals { lost_at: self.lost_at.filter(|&last| is_starved(last)), had_run: has_run, ..self }
            .after_lost_slice(slice)
    }

    #[inline]
    pub fn are_about(self, now: impl FnOnce() -> Instant) -> bool {
        self.slices_lost >= SLICES_IN_A_ROW && self.lost_at.is_some_and(|last| now() - last < REMEMBERED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Slices last 3 ms. All times are in microseconds.
    fn are_about(starts: [u64; 4], now: u64, note: impl Fn(Rivals, Range<Instant>) -> Rivals) -> bool {
        let zero = Instant::now();
        let at = |micros| zero + Duration::from_micros(micros);
        starts.map(|start| at(start)..at(start + 3000)).into_iter().fold(Rivals::default(), note).are_about(|| at(now))
    }

    #[test]
    fn only_slices_lost_in_a_row_show_a_rival_and_only_for_a_while() {
        assert!(are_about([0, 4000, 8000, 12_000], 20_000, Rivals::after_lost_slice));
        assert!(!are_about([0, 4000, 8000, 12_000], 300_000, Rivals::after_lost_slice));
        assert!(!are_about([0, 4000, 50_000, 54_000], 58_000, Rivals::after_lost_slice));
    }

    #[test]
    fn a_rank_of_a_crowd_that_gets_its_turns_sees_none() {
        let running = |micros| {
            move |rivals: Rivals, slice| {
                rivals.after_slice_in_crowd(slice, rivals.had_run + Duration::from_micros(micros), 16)
            }
        };
        assert!(are_about([0, 4000, 8000, 12_000], 20_000, running(5)));
        assert!(!are_about([0, 4000, 8000, 12_000], 20_000, running(300)));
    }
}

//! Whether another program keeps this rank's CPU busy.
//!
//! A yield gives such a rival a whole time slice, while a rank that is woken from its sleep gets the CPU back at once.

use std::time::{Duration, Instant};

/// A yield this long has lost a time slice.
const SLICE: Duration = Duration::from_millis(1);
/// A daemon or a hypervisor takes one now and then. A rival takes this many, each soon after the last.
const SLICES_IN_A_ROW: u32 = 4;
const SOON: Duration = Duration::from_millis(10);
/// Only yielding again shows that a rival has gone.
const REMEMBERED: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default)]
pub struct Rivals {
    slices_lost: u32,
    /// The end of the latest.
    lost_at: Option<Instant>,
}

impl Rivals {
    #[must_use]
    pub fn after_yield(self, start: Instant, end: Instant) -> Rivals {
        if end - start < SLICE {
            return self;
        }
        let is_in_a_row = self.lost_at.is_some_and(|last| start - last < SOON);
        Rivals { slices_lost: if is_in_a_row { self.slices_lost + 1 } else { 1 }, lost_at: Some(end) }
    }

    #[inline]
    pub fn are_about(self, now: impl FnOnce() -> Instant) -> bool {
        self.slices_lost >= SLICES_IN_A_ROW && self.lost_at.is_some_and(|last| now() - last < REMEMBERED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each yield is its start and its length. All times are in microseconds.
    fn are_about(yields: [(u64, u64); 4], now: u64) -> bool {
        let zero = Instant::now();
        let at = |micros| zero + Duration::from_micros(micros);
        let note = |rivals: Rivals, (start, len)| rivals.after_yield(at(start), at(start + len));
        yields.into_iter().fold(Rivals::default(), note).are_about(|| at(now))
    }

    #[test]
    fn slices_lost_in_a_row_show_a_rival_for_a_while() {
        let yields = [0, 4000, 8000, 12_000].map(|start| (start, 3000));
        assert!(are_about(yields, 20_000));
        assert!(!are_about(yields, 300_000));
    }

    #[test]
    fn short_yields_and_scattered_long_ones_show_none() {
        assert!(!are_about([0, 100, 200, 300].map(|start| (start, 50)), 400));
        assert!(!are_about([0, 4000, 50_000, 54_000].map(|start| (start, 3000)), 58_000));
    }
}

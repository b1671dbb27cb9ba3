//! CPU contention: whether another program keeps this rank's CPU busy.
//!
//! A yield gives such a program a whole time slice, while a rank that is woken from its sleep gets the CPU back at once.

use std::ops::Range;
use std::time::{Duration, Instant};

/// A yield this long has lost a time slice.
const SLICE: Duration = Duration::from_millis(1);
/// A daemon or a hypervisor takes one now and then. A busy program takes this many, each soon after the last.
const SLICES_IN_A_ROW: u32 = 4;
const SOON: Duration = Duration::from_millis(10);
/// Only yielding again shows that the other program has gone.
const REMEMBERED: Duration = Duration::from_millis(250);
/// An oversubscribed rank is starved if it runs for less than this part of its share of a single CPU.
const STARVED: u32 = 8;
/// If oversubscribed, so many yields go by between two that are timed: after a context switch, the clock adds a fifth to its
/// cost.
const UNTIMED_YIELDS: u8 = 31;

#[derive(Default)]
pub struct Contention {
    slices_lost: u32,
    /// The end of the latest.
    lost_at: Option<Instant>,
    /// The CPU time that this rank had had by then, if it is oversubscribed.
    had_run: Duration,
    untimed_yields: u8,
}

impl Contention {
    #[inline]
    pub fn should_time_yield(&mut self) -> bool {
        let left = self.untimed_yields.checked_sub(1);
        self.untimed_yields = left.unwrap_or(0);
        left.is_none()
    }

    pub fn note_yield(&mut self, yielded: Range<Instant>) {
        if yielded.end - yielded.start >= SLICE {
            self.slices_lost = if self.is_soon_after_loss(yielded.start) { self.slices_lost + 1 } else { 1 };
            self.lost_at = Some(yielded.end);
        }
    }

    /// It is mostly the other ranks that take the time, and then this one gets its turn too. `has_run` gives its CPU
    /// time, or nothing while one of them computes.
    pub fn note_oversubscribed_yield(
        &mut self,
        yielded: Range<Instant>,
        ranks: u32,
        has_run: impl Fn() -> Option<Duration>,
    ) {
        if yielded.end - yielded.start < SLICE {
            self.untimed_yields = if self.is_soon_after_loss(yielded.end) { 0 } else { UNTIMED_YIELDS };
        } else if let Some(has_run) = has_run() {
            let share = has_run.saturating_sub(std::mem::replace(&mut self.had_run, has_run));
            self.lost_at = self.lost_at.filter(|&last| share * ranks * STARVED < yielded.end - last);
            self.note_yield(yielded);
        }
    }

    fn is_soon_after_loss(&self, now: Instant) -> bool {
        self.lost_at.is_some_and(|last| now - last < SOON)
    }

    #[inline]
    pub fn is_present(&self, now: impl FnOnce() -> Instant) -> bool {
        self.slices_lost >= SLICES_IN_A_ROW && self.lost_at.is_some_and(|last| now() - last < REMEMBERED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IN_A_ROW: [u64; 4] = [0, 4000, 8000, 12_000];

    /// After yields that last `each`. All times are in microseconds.
    fn is_present(starts: [u64; 4], each: u64, now: u64, note: impl Fn(&mut Contention, Range<Instant>)) -> bool {
        let (zero, mut contention) = (Instant::now(), Contention::default());
        let at = |micros| zero + Duration::from_micros(micros);
        starts.into_iter().for_each(|start| note(&mut contention, at(start)..at(start + each)));
        contention.is_present(|| at(now))
    }

    #[test]
    fn only_slices_lost_in_a_row_show_contention_and_only_for_a_while() {
        assert!(is_present(IN_A_ROW, 3000, 20_000, Contention::note_yield));
        assert!(!is_present(IN_A_ROW, 3000, 300_000, Contention::note_yield));
        assert!(!is_present(IN_A_ROW, 900, 20_000, Contention::note_yield));
        assert!(!is_present([0, 4000, 50_000, 54_000], 3000, 58_000, Contention::note_yield));
    }

    #[test]
    fn an_oversubscribed_rank_that_gets_its_turns_sees_none() {
        let running = |micros| {
            move |contention: &mut Contention, yielded| {
                let has_run = contention.had_run + Duration::from_micros(micros);
                contention.note_oversubscribed_yield(yielded, 16, || Some(has_run));
            }
        };
        assert!(is_present(IN_A_ROW, 3000, 20_000, running(5)));
        assert!(!is_present(IN_A_ROW, 3000, 20_000, running(300)));
    }

    #[test]
    fn an_oversubscribed_rank_times_every_yield_only_soon_after_a_lost_slice() {
        let (zero, mut contention) = (Instant::now(), Contention::default());
        let mut untimed_after = |yielded| {
            contention.note_oversubscribed_yield(yielded, 16, || Some(Duration::ZERO));
            (0..).take_while(|_| !contention.should_time_yield()).count()
        };
        let yields = [zero..zero, zero..zero + SLICE, zero + SLICE..zero + SLICE];
        assert_eq!(yields.map(&mut untimed_after), [UNTIMED_YIELDS.into(), 0, 0]);
    }
}

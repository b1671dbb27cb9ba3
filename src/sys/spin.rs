//! Spinning on a cache line that another core is about to write.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A number of `pause` instructions between two reads of the line.
#[derive(Clone, Copy)]
pub struct Backoff(u32);

impl Backoff {
    /// At least one pause. A pause lasts from 5 to 70 ns, depending on the processor, so it is timed.
    pub fn lasting(interval: Duration) -> Backoff {
        const TRIAL: u32 = 64;
        if interval.is_zero() {
            return Backoff(1);
        }
        let time = |_| {
            let start = Instant::now();
            Backoff(TRIAL).pause();
            start.elapsed()
        };
        let each = (0..4).map(time).fold(Duration::MAX, Duration::min) / TRIAL;
        Backoff((interval.div_duration_f32(each).round() as u32).clamp(1, 8))
    }

    #[inline(always)]
    fn pause(self) {
        (0..self.0).for_each(|_| std::hint::spin_loop());
    }

    /// Reads once, and then up to `spins` more times, until there is something.
    #[inline(always)]
    pub fn spin<T>(self, mut spins: u32, read: impl Fn() -> Option<T>) -> Option<T> {
        loop {
            let found = read();
            if found.is_some() || spins == 0 {
                return found;
            }
            spins -= 1;
            self.pause();
        }
    }
}

/// The wait between a store to a line that two cores write, and the first read of the reply in it.
///
/// A read that comes too soon takes the line from the peer, who has to fetch it again to reply. So the delay follows the
/// time that replies take: it grows after a read that was a little early, and otherwise shrinks slowly.
#[derive(Default)]
pub struct ReplyDelay {
    /// In fractions of a pause.
    length: Cell<u32>,
}

impl ReplyDelay {
    const PAUSE: u32 = 32;
    /// At this rate against that of shrinking, one first read in nine is early.
    const GROWTH: u32 = 8;
    /// A reply that takes more reads was not prompt.
    const PROMPT_READS: u32 = 4;
    const LONGEST: u32 = 8 * ReplyDelay::PAUSE;

    /// Like [`Backoff::spin`], with the delay after the first read.
    #[inline(always)]
    pub fn spin<T>(&self, backoff: Backoff, spins: u32, read: impl Fn() -> Option<T>) -> Option<T> {
        let found = read();
        if found.is_some() || spins == 0 {
            return found;
        }
        Backoff(self.length.get() / ReplyDelay::PAUSE).pause();
        let reads = Cell::new(0);
        let found = backoff.spin(
            spins,
            #[inline(always)]
            || {
                reads.update(|reads| reads + 1);
                read()
            },
        );
        self.length.update(|length| match reads.get() - 1 {
            1..=ReplyDelay::PROMPT_READS => (length + ReplyDelay::GROWTH).min(ReplyDelay::LONGEST),
            _ => length.saturating_sub(1),
        });
        found
    }
}

//! Spinning on a cache line that another core is about to write.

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

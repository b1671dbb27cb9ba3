//! The pauses between looks at a cache line that another core is about to write.

use super::caches;
use std::time::{Duration, Instant};

/// On a mesh, a look that comes sooner takes the line back from its writer before that is done with it.
const GAP_ON_MESH: Duration = Duration::from_nanos(45);

#[inline(always)]
pub fn pause(count: u32) {
    (0..count).for_each(|_| std::hint::spin_loop());
}

#[derive(Clone, Copy)]
pub struct Gap {
    pauses: u32,
    /// A reply that takes more looks than this was not prompt. They come to some 100 ns.
    prompt_looks: u32,
}

impl Gap {
    pub const LEAST: Gap = Gap { pauses: 1, prompt_looks: 4 };

    /// A processor's pause lasts from 5 to 70 ns, so it is timed.
    pub fn measure() -> Gap {
        const TRIAL: u32 = 64;
        if !caches::here().is_mesh {
            return Gap::LEAST;
        }
        let time = |_| {
            let start = Instant::now();
            pause(TRIAL);
            start.elapsed()
        };
        let each = (0..4).map(time).fold(Duration::MAX, Duration::min) / TRIAL;
        Gap { pauses: (GAP_ON_MESH.div_duration_f32(each).round() as u32).clamp(1, 8), prompt_looks: 2 }
    }

    #[inline(always)]
    pub fn pass(self) {
        pause(self.pauses);
    }

    /// Looks until there is something to see, with up to `spins` gaps. A reply comes with the lull that suits it.
    #[inline(always)]
    pub fn watch<T>(self, spins: u32, lull: Option<&mut Lull>, look: impl Fn() -> Option<T>) -> Option<T> {
        let mut seen = look();
        if seen.is_some() || spins == 0 {
            return seen;
        }
        match &lull {
            Some(lull) => lull.pass(),
            None => self.pass(),
        }
        let mut futile_looks = 0;
        loop {
            seen = look();
            if seen.is_some() || futile_looks == spins {
                break;
            }
            futile_looks += 1;
            self.pass();
        }
        if let Some(lull) = lull {
            lull.learn(futile_looks, self);
        }
        seen
    }
}

/// The wait between a store that asks for a reply and the first look for that reply, in a line that both cores write.
///
/// A look that comes too soon takes the line from the peer, who then has to fetch it again to reply. So the wait
/// follows the time that replies take: it grows after a look that was a little early, and otherwise shrinks slowly.
#[derive(Clone, Copy, Default)]
pub struct Lull {
    /// In fractions of a pause.
    length: u32,
}

impl Lull {
    const PAUSE: u32 = 32;
    /// At this rate against that of shrinking, one look in nine is early.
    const GROWTH: u32 = 8;

    #[inline(always)]
    fn pass(self) {
        pause(self.length / Lull::PAUSE);
    }

    #[inline(always)]
    fn learn(&mut self, futile_looks: u32, gap: Gap) {
        self.length = if (1..=gap.prompt_looks).contains(&futile_looks) {
            // This bounds what a lull can add to a message's latency.
            let longest = 2 * gap.prompt_looks * gap.pauses * Lull::PAUSE;
            (self.length + Lull::GROWTH).min(longest)
        } else {
            self.length.saturating_sub(1)
        };
    }
}

//! The pause between two looks at a cache line that another core is about to write.

use super::caches::Caches;
use std::time::{Duration, Instant};

/// On a mesh, a look that comes sooner takes the line back from its writer before that is done with it.
const GAP_ON_MESH: Duration = Duration::from_nanos(45);

#[derive(Clone, Copy)]
pub struct Gap {
    pauses: u32,
}

impl Gap {
    /// A processor's pause lasts from 5 to 70 ns, so it is timed.
    pub fn measure() -> Gap {
        const TRIAL: Gap = Gap { pauses: 64 };
        if !Caches::are_mesh() {
            return Gap { pauses: 1 };
        }
        let time = |_| {
            let start = Instant::now();
            TRIAL.pass();
            start.elapsed()
        };
        let pause = (0..4).map(time).fold(Duration::MAX, Duration::min) / TRIAL.pauses;
        Gap { pauses: (GAP_ON_MESH.div_duration_f32(pause).round() as u32).clamp(1, 8) }
    }

    #[inline(always)]
    pub fn pass(self) {
        (0..self.pauses).for_each(|_| std::hint::spin_loop());
    }
}

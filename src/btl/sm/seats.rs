//! Which rank was the last to yield each CPU.
//!
//! While other programs keep a machine busy, the kernel may put two ranks on one CPU, though the job has one for each.
//! A rank that spins then holds up the very rank that it waits for.

use crate::sys::host_memory::Shared;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

const SEATS: usize = 1024;

/// It is only a hint.
#[repr(C, align(128))]
pub struct Seats([AtomicU16; SEATS]);

// SAFETY: only atomics, and zero is nobody.
unsafe impl Shared for Seats {}

impl Seats {
    /// Notes that `rank` yields `cpu`, and says whether another rank has done so since it last did.
    pub fn leave(&self, cpu: usize, rank: u16) -> bool {
        let (seat, me) = (&self.0[cpu % SEATS], rank + 1);
        let last = seat.load(Relaxed);
        if last != me {
            seat.store(me, Relaxed);
        }
        last != me && last != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ranks_that_take_turns_on_a_cpu_are_told_so() {
        let seats = Seats([const { AtomicU16::new(0) }; SEATS]);
        let yields = [(0, 0), (1, 1), (0, 0), (0, 1), (0, 0), (0, 0), (1, 1)];
        assert_eq!(yields.map(|(cpu, rank)| seats.leave(cpu, rank)), [false, false, false, true, true, false, false]);
    }
}

//! How a waiting process sleeps, and how others wake it.

use super::{Shared, futex};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

const ARMED: u32 = 1;

/// A sleeper arms its doorbell, looks for work once more, and sleeps. Others publish work and then ring.
///
/// Ringing has no fence, which would cost a send more than all its other work. A ringer may therefore read the doorbell
/// while its own store is still on its way, and the sleeper may miss both. So every sleep has a limit, and the first
/// after arming is short: by its end the store has landed, and all later ringers see the doorbell armed.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Doorbell {
    /// A count of rings, above the armed bit.
    word: AtomicU32,
}

// SAFETY: one atomic word, and zero is a doorbell at rest.
unsafe impl Shared for Doorbell {}

/// The state in which a doorbell was armed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Armed(u32);

impl Doorbell {
    pub fn arm(&self) -> Armed {
        Armed(self.word.fetch_or(ARMED, SeqCst) | ARMED)
    }

    /// Returns at once if the doorbell has rung since it was armed.
    pub fn sleep(&self, armed: Armed, limit: Duration) {
        futex::wait(&self.word, armed.0, limit);
    }

    #[inline]
    pub fn ring(&self) {
        let word = self.word.load(Relaxed);
        if word & ARMED != 0 {
            self.wake(word);
        }
    }

    #[cold]
    fn wake(&self, word: u32) {
        if self.word.compare_exchange(word, word.wrapping_add(1), SeqCst, Relaxed).is_ok() {
            futex::wake_all(&self.word);
        }
    }
}

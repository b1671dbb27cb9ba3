//! Whether a consumer is near, so that payloads go through the caches, or far, so that they go through memory.
//!
//! Between cores that share no cache, streaming to memory is several times faster than passing lines back and forth;
//! between near ones it is slower. Processes move, and a virtual machine's cores move unseen, so this is measured.

use crate::sys::copy::{self, LINE, Stores};
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::{Duration, Instant};

/// The bytes that a trial writes, half in each way.
pub const TRIAL: usize = 16 << 10;
const BYTES_BETWEEN_TRIALS: usize = 2 << 20;
/// A shorter payload would spend more on the trip to memory than it saves.
const LEAST_STREAMED: usize = 2 << 10;
/// Streaming also slows the consumer, so it has to win clearly.
const MARGIN: f32 = 1.7;
/// One trial may have met an interrupt, so it takes two to turn a settled verdict.
const SURE: u8 = 3;

#[derive(Default)]
pub struct Distance {
    /// From 0, surely near, to [`SURE`], surely far.
    votes: u8,
    bytes_since_trial: usize,
}

impl Distance {
    #[inline]
    pub fn is_far(&self) -> bool {
        self.votes > SURE / 2
    }

    #[inline]
    pub fn stores(&self, len: usize) -> Stores {
        if len >= LEAST_STREAMED && self.is_far() { Stores::Streamed } else { Stores::Cached }
    }

    /// Counts a message towards the next trial.
    pub fn count(&mut self, len: usize) {
        let may_gain = len >= LEAST_STREAMED && copy::fetches_destination(len, Stores::Cached);
        self.bytes_since_trial += if may_gain { len } else { 0 };
    }

    #[inline]
    pub fn is_trial_due(&self) -> bool {
        self.bytes_since_trial >= BYTES_BETWEEN_TRIALS
    }

    /// Copies to memory of the consumer's own, whose lines serve for a trial first if one is due.
    ///
    /// # Safety
    /// As for [`copy::long`].
    pub unsafe fn copy(&mut self, from: *const u8, to: *mut u8, len: usize) {
        self.count(len);
        // SAFETY: passed on from the caller; the trial stays within the bytes that are then overwritten.
        unsafe {
            if self.is_trial_due() && len >= TRIAL + LINE {
                self.try_both(to.add(to.align_offset(LINE)));
            }
            copy::long(from, to, len, self.stores(len));
        }
    }

    /// # Safety
    /// `spare` must be [`TRIAL`] bytes that may be overwritten.
    #[cold]
    pub unsafe fn try_both(&mut self, spare: *mut u8) {
        const HALF: usize = TRIAL / 2;
        let filler = [0u8; HALF];
        let time = |offset: usize, stores: Stores| -> Duration {
            fence(SeqCst);
            let start = Instant::now();
            // SAFETY: each half is inside what the caller gave.
            unsafe { copy::long(filler.as_ptr(), spare.add(offset), HALF, stores) };
            fence(SeqCst);
            start.elapsed()
        };
        let is_far = time(HALF, Stores::Streamed).mul_f32(MARGIN) < time(0, Stores::Cached);
        self.votes = if is_far { SURE.min(self.votes + 1) } else { self.votes.saturating_sub(1) };
        self.bytes_since_trial = 0;
    }
}

//! Whether a consumer is near, so that payloads go through the caches, or far, so that they go through memory.
//!
//! Between cores that share no cache, non-temporal stores are several times faster than passing lines back and forth;
//! between near ones they are slower. Processes move, and a virtual machine's cores move unseen, so this is measured.

use crate::sys::copy::{self, Stores};
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::{Duration, Instant};

/// The bytes that a trial writes, half in each way. A shorter payload always takes cached stores.
const TRIAL: usize = 16 << 10;
const BYTES_BETWEEN_TRIALS: usize = 2 << 20;
/// Non-temporal stores also slow the consumer, so they have to win clearly.
const MARGIN: f32 = 1.7;
/// One trial may have met an interrupt, so it takes two to turn a settled verdict.
const SURE: u8 = 3;

pub struct Distance {
    /// From 0, surely near, to [`SURE`], surely far.
    votes: u8,
    /// `None` if the stores are settled for good.
    bytes_since_trial: Option<usize>,
}

impl Distance {
    pub fn new(forced: Option<Stores>) -> Distance {
        let is_measured = forced.is_none() && copy::fetches_destination();
        Distance {
            votes: if forced == Some(Stores::NonTemporal) { SURE } else { 0 },
            bytes_since_trial: is_measured.then_some(0),
        }
    }

    #[inline]
    pub fn is_far(&self) -> bool {
        self.votes > SURE / 2
    }

    /// The stores for a payload, whose place serves for a trial first if one is due.
    ///
    /// # Safety
    /// `place` must start a line, and be `len` bytes that may be overwritten.
    #[inline]
    pub unsafe fn stores_for(&mut self, place: *mut u8, len: usize) -> Stores {
        if len < TRIAL {
            return Stores::Cached;
        }
        self.bytes_since_trial = self.bytes_since_trial.map(|bytes| bytes + len);
        if self.bytes_since_trial > Some(BYTES_BETWEEN_TRIALS) {
            // SAFETY: passed on from the caller.
            unsafe { self.try_both(place) };
        }
        if self.is_far() { Stores::NonTemporal } else { Stores::Cached }
    }

    #[cold]
    unsafe fn try_both(&mut self, place: *mut u8) {
        const HALF: usize = TRIAL / 2;
        let filler = [0u8; HALF];
        let time = |offset: usize, stores: Stores| -> Duration {
            fence(SeqCst);
            let start = Instant::now();
            // SAFETY: each half is inside what the caller gave.
            unsafe { copy::long(filler.as_ptr(), place.add(offset), HALF, stores) };
            fence(SeqCst);
            start.elapsed()
        };
        let is_far = time(HALF, Stores::NonTemporal).mul_f32(MARGIN) < time(0, Stores::Cached);
        self.votes = if is_far { SURE.min(self.votes + 1) } else { self.votes.saturating_sub(1) };
        self.bytes_since_trial = Some(0);
    }
}

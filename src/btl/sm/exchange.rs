//! An exchange line: one cache line in which two ranks exchange a word, when neither goes on before it has the other's.
//!
//! ```text
//! | lower rank: mark, word | mark, word | higher rank: mark, word | mark, word |
//! ```
//!
//! The two are at most one exchange apart, so two entries used in turn need no acknowledgement, and no queue.

use crate::sys::Shared;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Alone in a pair of cache lines, as processors fetch them in pairs.
#[derive(Default)]
#[repr(C, align(128))]
pub struct ExchangeLine([[Entry; 2]; 2]);

#[derive(Default)]
#[repr(C)]
struct Entry {
    mark: AtomicU64,
    word: AtomicU64,
}

// SAFETY: only atomics, and zero is an unused line.
unsafe impl Shared for ExchangeLine {}

/// Tells an exchange from all others, and says how many bytes of the word count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark(u64);

impl Mark {
    const LEN_BITS: u32 = 4;

    /// Series are scattered over 60 bits, so that the numbers of one do not run into those of another.
    #[inline(always)]
    pub fn new(series: u64, number: u64, len: usize) -> Mark {
        let start = series.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> Mark::LEN_BITS;
        Mark(start.wrapping_add(number + 1) << Mark::LEN_BITS | len as u64)
    }
}

/// What the peer has written for an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Word(u64),
    OtherLength,
}

/// One rank's end.
pub struct Exchange {
    ours: &'static [Entry; 2],
    theirs: &'static [Entry; 2],
    is_odd: bool,
}

impl Exchange {
    pub fn new(line: &'static ExchangeLine, is_higher_rank: bool) -> Exchange {
        let (ours, theirs) = (&line.0[usize::from(is_higher_rank)], &line.0[usize::from(!is_higher_rank)]);
        Exchange { ours, theirs, is_odd: false }
    }

    /// The peer must have come to the exchange before this one, by whatever way.
    #[inline(always)]
    pub fn write(&mut self, mark: Mark, word: u64) {
        self.is_odd = !self.is_odd;
        let entry = &self.ours[usize::from(self.is_odd)];
        entry.word.store(word, Relaxed);
        entry.mark.store(mark.0, Release);
    }

    /// Looks at both entries, as the peer may have made some exchanges by another way.
    #[inline(always)]
    pub fn read(&self, mark: Mark) -> Option<Reading> {
        // Acquire pairs with the Release in `write`.
        self.theirs.iter().find_map(|entry| match entry.mark.load(Acquire) ^ mark.0 {
            0 => Some(Reading::Word(entry.word.load(Relaxed))),
            difference => (difference >> Mark::LEN_BITS == 0).then_some(Reading::OtherLength),
        })
    }
}

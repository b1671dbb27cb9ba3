//! Which sender has each of a rank's private queues. They go to the senders with traffic.
//!
//! ```text
//! claim     | sender + 1 (17) | recalled | released | ... | slots of the shared queue that go first (32) |
//!
//! free --sender--> claimed --receiver--> recalled --sender--> released --receiver--> free
//! ```
//!
//! Only the sender ends its claim, so a send needs no fence against a recall.

use crate::sys::Shared;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const RECALLED: u64 = 1 << 17;
const RELEASED: u64 = 1 << 18;

#[derive(Default)]
#[repr(transparent)]
pub struct Claim(AtomicU64);

// SAFETY: one atomic word, and zero is a free queue.
unsafe impl Shared for Claim {}

/// A claim, as its receiver sees it.
pub struct Holder {
    pub sender: u16,
    /// The sender's earlier frames lie in the shared queue, before this count of slots.
    pub after: u32,
    /// All its frames in this queue are visible, and it sends no more.
    pub has_released: bool,
}

impl Claim {
    /// Acquire pairs with the Release in `free`: the queue is empty, and says where to go on.
    pub fn try_take(&self, sender: u16, after: u32) -> bool {
        let word = (u64::from(sender) + 1) | u64::from(after) << 32;
        self.0.load(Relaxed) == 0 && self.0.compare_exchange(0, word, Acquire, Relaxed).is_ok()
    }

    /// Acquire pairs with the Release in `release`.
    pub fn holder(&self) -> Option<Holder> {
        let word = self.0.load(Acquire);
        let sender = (word % RECALLED).checked_sub(1)? as u16;
        Some(Holder { sender, after: (word >> 32) as u32, has_released: word & RELEASED != 0 })
    }

    pub fn recall(&self) {
        self.0.fetch_or(RECALLED, Relaxed);
    }

    pub fn is_recalled(&self) -> bool {
        self.0.load(Relaxed) & RECALLED != 0
    }

    pub fn release(&self) {
        self.0.fetch_or(RELEASED, Release);
    }

    pub fn free(&self) {
        self.0.store(0, Release);
    }
}

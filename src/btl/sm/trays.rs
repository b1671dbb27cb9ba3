//! Trays: room for a payload that stays with its receiver, who uses it for the next one that it sends.
//!
//! A line of a ring goes to the consumer's core and has to be fetched back. A tray's lines are in the cache of the core
//! that writes them next, so ranks that both send and receive move half as many. One-way traffic runs out of trays, and
//! goes through the ring.

use crate::sys::host_memory::Shared;
use std::cell::UnsafeCell;

pub const TRAY: usize = 32 << 10;
/// What each rank starts with.
pub const TRAYS_PER_RANK: usize = 4;

/// Whether a sender is thought to be receiving at the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    OneWay,
    TwoWay,
}

#[repr(C, align(4096))]
pub struct Tray(UnsafeCell<[u8; TRAY]>);

// SAFETY: a cell of bytes.
unsafe impl Shared for Tray {}

impl Tray {
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.0.get().cast()
    }
}

/// A tray that nobody else may touch, by its place among those of the host.
pub struct Held(u32);

/// The trays of a rank. The last is the likeliest to be in its core's cache.
pub type Stack = std::vec::Vec<Held>;

impl Held {
    pub fn dealt_to(rank: usize) -> impl Iterator<Item = Held> {
        (0..TRAYS_PER_RANK).map(move |tray| Held((rank * TRAYS_PER_RANK + tray) as u32))
    }

    /// # Safety
    /// The number must come from [`give_up`](Self::give_up), and be used once.
    #[inline]
    pub unsafe fn take_over(number: u32) -> Held {
        Held(number)
    }

    #[inline]
    pub fn give_up(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn start(&self, trays: &[Tray]) -> *mut u8 {
        trays[self.0 as usize].start()
    }
}

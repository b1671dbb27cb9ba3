//! A queue: a queue of frames in shared memory, from one producer to one consumer.
//!
//! A frame is a slot of one cache line: a stamp, the header and a short payload. The consumer polls that line and
//! no other. A longer payload is stowed on a cell, or in the queue's ring of bytes at a position that both sides work out
//! alike.

use super::cells::{BounceCell, Gauge};
use crate::btl::Header;
use crate::sys::copy;
use crate::sys::host_memory::Shared;
use std::cell::UnsafeCell;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub const SLOTS: usize = 256;
const LINE: u32 = copy::LINE as u32;
/// The longest payload that counts as light traffic.
pub const LIGHT: usize = 8 << 10;

/// Where a payload is stowed. It takes the payload's place in a slot or a seat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spot(pub u32);

impl Spot {
    pub const NEXT_IN_RING: Spot = Spot(u32::MAX);
    pub const START_OF_RING: Spot = Spot(u32::MAX - 1);
    /// Beside a cell's number: the payload is announced early.
    pub const EARLY: u32 = 1 << 30;

    /// The cell's number, and whether it may still be being filled.
    #[inline]
    pub fn cell(self) -> Option<(u32, bool)> {
        (self.0 < Spot::START_OF_RING.0).then_some((self.0 & !Spot::EARLY, self.0 & Spot::EARLY != 0))
    }
}

#[repr(C, align(64))]
pub struct Slot {
    pub stamp: AtomicU64,
    pub header: UnsafeCell<Header>,
    pub payload: UnsafeCell<[u8; copy::SHORT]>,
}

/// Alone in a pair of cache lines, as processors fetch them in pairs.
#[repr(C, align(128))]
pub struct Padded(pub AtomicU64);

#[repr(C)]
pub struct Queue {
    /// The last one is only ever run over.
    slots: [Slot; SLOTS + 1],
    /// The [`Position`] up to which the consumer is done.
    pub consumed: Padded,
}

/// The producer's state of the queue that late senders share.
#[repr(C, align(128))]
pub struct SharedQueue {
    pub busy: AtomicBool,
    pub position: AtomicU64,
}

/// A cache line of a queue's ring.
#[repr(C, align(64))]
pub struct Line(UnsafeCell<[u8; LINE as usize]>);

// SAFETY: atomics and cells of integers; zero is an empty queue.
unsafe impl Shared for Queue {}
// SAFETY: a cell of bytes.
unsafe impl Shared for Line {}

/// How far one side has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    /// Slots so far, which wraps. A narrower count would be loaded wider than it was stored, and such a load waits for
    /// all earlier stores, cache misses and all.
    pub frames: u32,
    /// Bytes of the ring so far, which wraps.
    pub bytes: u32,
}

impl Position {
    #[inline]
    pub fn to_word(self) -> u64 {
        u64::from(self.frames) | u64::from(self.bytes) << 32
    }

    #[inline]
    pub fn from_word(word: u64) -> Position {
        Position { frames: word as u32, bytes: (word >> 32) as u32 }
    }

    #[inline]
    pub fn next(self, bytes: u32) -> Position {
        Position { frames: self.frames.wrapping_add(1), bytes }
    }
}

/// A queue and its ring, whose size is a power of two.
#[derive(Clone, Copy)]
pub struct Track {
    pub queue: &'static Queue,
    pub ring: &'static [Line],
    /// All those of the host.
    pub cells: &'static [BounceCell],
    pub gauges: &'static [Gauge],
    /// A longer payload is stowed. It runs over one further slot at most.
    pub longest_in_slots: usize,
}

impl Track {
    #[inline]
    pub fn ring_len(&self) -> u32 {
        size_of_val(self.ring) as u32
    }

    #[inline]
    pub fn slot(&self, frame: u32) -> &'static Slot {
        &self.queue.slots[frame as usize % SLOTS]
    }

    /// That of a frame that has been written. Acquire pairs with the Release in `Producer::push`.
    #[inline(always)]
    pub fn stamp(&self, frame: u32) -> Option<u64> {
        Some(self.slot(frame).stamp.load(Acquire)).filter(|&stamp| stamp as u16 == frame.wrapping_add(1) as u16)
    }

    /// A pointer to all slots from a frame's payload on.
    #[inline]
    pub fn payload(&self, frame: u32) -> *mut u8 {
        let slot = self.queue.slots.as_ptr().wrapping_add(frame as usize % SLOTS);
        slot.cast::<u8>().cast_mut().wrapping_add(offset_of!(Slot, payload))
    }

    /// The first comparison is free where a payload is known to be short.
    #[inline(always)]
    pub fn stows(&self, len: usize) -> bool {
        len > copy::SHORT && len > self.longest_in_slots
    }

    /// The count of bytes at which the ring next starts over.
    #[inline]
    pub fn rewind(&self, at: u32) -> u32 {
        at.wrapping_add(self.ring_len() - 1) & !(self.ring_len() - 1)
    }

    /// Where a payload that follows `at` starts, and the count of bytes after it. A payload never wraps.
    #[inline]
    pub fn place(&self, at: u32, len: usize) -> (*mut u8, u32) {
        let len = (len as u32).next_multiple_of(LINE);
        let offset = at & (self.ring_len() - 1);
        let (offset, skipped) =
            if offset + len <= self.ring_len() { (offset, 0) } else { (0, self.ring_len() - offset) };
        (self.ring.as_ptr().cast::<u8>().cast_mut().wrapping_add(offset as usize), at.wrapping_add(skipped + len))
    }
}

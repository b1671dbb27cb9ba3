//! A lane: a queue of frames in shared memory, from one producer to one consumer.
//!
//! A frame is a slot of one cache line: a stamp, the header and a short payload. The consumer polls that line and
//! no other. A longer payload goes in the lane's ring of bytes, at a position that both sides work out alike.

use super::distance::{self, Distance};
use crate::btl::{Header, Payload};
use crate::sys::copy::{self, Stores};
use crate::sys::host_memory::Shared;
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

const SLOTS: usize = 254;
const LINE: u32 = copy::LINE as u32;
/// The most of the ring that is made ready for the next message.
const MOST_PREPARED: usize = 64 << 10;
/// Slots are made ready this many at a time, and this many ahead.
const PREPARED_SLOTS: u16 = 8;

#[repr(C, align(64))]
struct Slot {
    stamp: AtomicU64,
    header: UnsafeCell<Header>,
    payload: UnsafeCell<[u8; copy::SHORT]>,
}

/// Alone in a pair of cache lines, as processors fetch them in pairs.
#[repr(C, align(128))]
struct Padded(AtomicU64);

#[repr(C)]
pub struct Lane {
    /// The [`Position`] up to which the consumer is done.
    consumed: Padded,
    slots: [Slot; SLOTS],
}

/// The producer's state of the lane that late senders share.
#[repr(C, align(128))]
pub struct CommonLane {
    busy: AtomicBool,
    position: AtomicU64,
}

/// A cache line of a lane's ring.
#[repr(C, align(64))]
pub struct Line(UnsafeCell<[u8; LINE as usize]>);

// SAFETY: atomics and cells of integers; zero is an empty lane.
unsafe impl Shared for Lane {}
// SAFETY: a cell of bytes.
unsafe impl Shared for Line {}

/// How far one side has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Position {
    /// Frames so far, which wraps.
    frames: u16,
    slot: u16,
    /// Bytes of the ring so far, which wraps.
    bytes: u32,
}

impl Position {
    #[inline]
    fn to_word(self) -> u64 {
        u64::from(self.frames) | u64::from(self.slot) << 16 | u64::from(self.bytes) << 32
    }

    #[inline]
    fn from_word(word: u64) -> Position {
        Position { frames: word as u16, slot: (word >> 16) as u16, bytes: (word >> 32) as u32 }
    }

    #[inline]
    fn next(self, bytes: u32) -> Position {
        let slot = if usize::from(self.slot) == SLOTS - 1 { 0 } else { self.slot + 1 };
        Position { frames: self.frames.wrapping_add(1), slot, bytes }
    }
}

/// A lane and its ring, whose size is a power of two.
#[derive(Clone, Copy)]
pub struct Track {
    pub lane: &'static Lane,
    pub ring: &'static [Line],
}

impl Track {
    #[inline]
    fn ring_len(&self) -> u32 {
        size_of_val(self.ring) as u32
    }

    #[inline]
    fn slot(&self, at: Position) -> &'static Slot {
        &self.lane.slots[usize::from(at.slot)]
    }

    #[inline]
    fn slot_after(&self, at: Position, distance: u16) -> &'static Slot {
        &self.lane.slots[usize::from(at.slot + distance) % SLOTS]
    }

    /// Where a payload that follows `at` starts, and the count of bytes after it. A payload never wraps.
    #[inline]
    fn place(&self, at: u32, len: usize) -> (*mut u8, u32) {
        let len = (len as u32).next_multiple_of(LINE);
        let offset = at & (self.ring_len() - 1);
        let (offset, skipped) =
            if offset + len <= self.ring_len() { (offset, 0) } else { (0, self.ring_len() - offset) };
        (self.ring.as_ptr().cast::<u8>().cast_mut().wrapping_add(offset as usize), at.wrapping_add(skipped + len))
    }
}

pub struct Producer {
    track: Track,
    sender: u16,
    at: Position,
    /// What the consumer had done when last asked. Asking costs a cache miss, so it waits until the lane seems full.
    consumed: Position,
    distance: Distance,
    /// The count of frames when slots were last made ready.
    prepared_at: u16,
}

impl Producer {
    pub fn new(track: Track, sender: u16) -> Producer {
        Producer {
            track,
            sender,
            at: Position::default(),
            consumed: Position::default(),
            distance: Distance::default(),
            prepared_at: 0,
        }
    }

    /// How many frames have been pushed. It wraps.
    #[inline]
    pub fn frames(&self) -> u16 {
        self.at.frames
    }

    /// Acquire pairs with the Release in [`Consumer::take`]: what it has read may now be overwritten.
    #[inline]
    fn refresh(&mut self) {
        self.consumed = Position::from_word(self.track.lane.consumed.0.load(Acquire));
    }

    #[inline]
    fn unconsumed(&self) -> usize {
        self.at.frames.wrapping_sub(self.consumed.frames).into()
    }

    #[inline]
    fn has_room(&self, end: u32) -> bool {
        self.unconsumed() < SLOTS && end.wrapping_sub(self.consumed.bytes) <= self.track.ring_len()
    }

    #[inline(always)]
    fn find_room(&mut self, end: u32) -> bool {
        self.has_room(end) || {
            self.refresh();
            self.has_room(end)
        }
    }

    /// False if there is no room. The payload is at most half the ring.
    #[inline(always)]
    pub fn push(&mut self, header: &Header, payload: Payload<'_>) -> bool {
        let len = payload.size();
        let slot = self.track.slot(self.at);
        let (to, end) = match len {
            ..=copy::SHORT => (slot.payload.get().cast(), self.at.bytes),
            _ => self.track.place(self.at.bytes, len),
        };
        if !self.find_room(end) {
            return false;
        }
        // SAFETY: there is room, so the consumer is done with this slot and these bytes of the ring.
        unsafe {
            match payload {
                Payload::InPlace { start, len } if len > copy::SHORT => {
                    copy::long(start, to, len, self.distance.stores(len))
                }
                _ => payload.write(to),
            }
            // Word by word: a wider load would have to wait for the stores that built the header.
            (0..header.len()).for_each(|word| slot.header.get().cast::<u64>().add(word).write_volatile(header[word]));
        }
        self.at = self.at.next(end);
        slot.stamp.store(u64::from(self.at.frames) | u64::from(self.sender) << 16 | (len as u64) << 32, Release);
        true
    }

    /// Another sender's turn counts as no room, so nobody spins on a holder that has lost its CPU.
    #[inline(never)]
    pub fn push_in_turn(&mut self, common: &CommonLane, header: Header, payload: Payload<'_>) -> bool {
        // Acquire pairs with the Release below, in the previous holder.
        if common.busy.swap(true, Acquire) {
            return false;
        }
        self.at = Position::from_word(common.position.load(Relaxed));
        self.refresh();
        let sent = self.push(&header, payload);
        common.position.store(self.at.to_word(), Relaxed);
        common.busy.store(false, Release);
        sent
    }

    /// Uses the time while a message of `len` bytes is on its way to get ready for another like it.
    ///
    /// The ring's next lines are still in the consumer's cache. Writing to them now takes them back, which halves the
    /// latency of the next message. Slots are taken back in batches, so that their cache misses overlap.
    #[inline(always)]
    pub fn prepare(&mut self, len: usize) {
        if self.at.frames.wrapping_sub(self.prepared_at) >= PREPARED_SLOTS {
            self.prepare_slots();
        }
        if len > copy::SHORT {
            self.prepare_ring(len);
        }
    }

    #[inline(never)]
    fn prepare_slots(&mut self) {
        self.prepared_at = self.at.frames;
        let are_free = |producer: &Producer| producer.unconsumed() + 2 * usize::from(PREPARED_SLOTS) <= SLOTS;
        if !are_free(self) {
            self.refresh();
        }
        for distance in (PREPARED_SLOTS..2 * PREPARED_SLOTS).filter(|_| are_free(self)) {
            // SAFETY: the consumer is done with this slot, and reads no more of it than its stamp.
            unsafe { self.track.slot_after(self.at, distance).header.get().cast::<u64>().write_volatile(0) };
        }
    }

    #[inline(never)]
    fn prepare_ring(&mut self, len: usize) {
        if self.distance.is_trial_due(len)
            && let Some(spare) = self.spare(distance::TRIAL)
        {
            // SAFETY: the consumer is done with these bytes, and they start a line.
            unsafe { self.distance.try_both(spare) };
        } else if self.distance.stores(len) == Stores::Cached
            && len <= MOST_PREPARED.min(self.track.ring_len() as usize / 4)
            && let Some(spare) = self.spare(len)
        {
            // SAFETY: the consumer is done with these bytes.
            (0..len).step_by(copy::LINE).for_each(|at| unsafe { spare.add(at).write_volatile(0) });
        }
    }

    /// The next `len` bytes of the ring, if they are free.
    fn spare(&mut self, len: usize) -> Option<*mut u8> {
        let (start, end) = self.track.place(self.at.bytes, len);
        self.find_room(end).then_some(start)
    }
}

pub struct Consumer {
    track: Track,
    at: Position,
}

impl Consumer {
    pub fn new(track: Track) -> Consumer {
        Consumer { track, at: Position::default() }
    }

    /// How many frames have been taken. It wraps.
    #[inline]
    pub fn frames(&self) -> u16 {
        self.at.frames
    }

    /// The next frame's stamp. Acquire pairs with the Release in [`Producer::push`].
    #[inline(always)]
    fn stamp(&self) -> Option<u64> {
        Some(self.track.slot(self.at).stamp.load(Acquire))
            .filter(|&stamp| stamp as u16 == self.at.frames.wrapping_add(1))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.stamp().is_none()
    }

    /// Shows the next frame, with its sender, to `accept`, and removes it unless that gives `None`.
    #[inline(always)]
    pub fn take<T>(&mut self, accept: impl FnOnce(u16, &Header, &[u8]) -> Option<T>) -> Option<T> {
        let (slot, stamp) = (self.track.slot(self.at), self.stamp()?);
        let len = (stamp >> 32) as usize;
        let (from, end) = match len {
            ..=copy::SHORT => (slot.payload.get().cast(), self.at.bytes),
            _ => self.track.place(self.at.bytes, len),
        };
        // SAFETY: the stamp says that the frame is written, and it stays until `consumed` moves past it.
        let (header, payload) = unsafe { (&*slot.header.get(), std::slice::from_raw_parts(from, len)) };
        let accepted = accept((stamp >> 16) as u16, header, payload)?;
        self.at = self.at.next(end);
        self.track.lane.consumed.0.store(self.at.to_word(), Release);
        Some(accepted)
    }
}

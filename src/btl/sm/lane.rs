//! A lane: a queue of frames in shared memory, from one producer to one consumer.
//!
//! A frame is a slot of one cache line: a stamp, the header and a short payload. The consumer polls that line and
//! no other. A longer payload is stowed on a tray, or in the lane's ring of bytes at a position that both sides work out
//! alike.

use super::distance::{self, Distance};
use super::incoming::Incoming;
use super::trays::{Choice, Held, TRAY, Traffic, Tray, piece_of};
use crate::btl::{Header, Payload};
use crate::sys::caches::Caches;
use crate::sys::copy::{self, Stores};
use crate::sys::host_memory::Shared;
use crate::sys::{aside, prefetch};
use std::cell::UnsafeCell;
use std::mem::{MaybeUninit, offset_of};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

const SLOTS: usize = 256;
const LINE: u32 = copy::LINE as u32;
/// The consumer gives slots back this many at a time, as the producer's core keeps taking the line in which it says so.
const SLOTS_RETURNED: u32 = 16;
/// The producer takes slots back this far ahead. Any further, and the consumer's prefetcher takes them again first.
const SLOTS_AHEAD: u32 = 3;
/// Where that does not work, it takes this many at a time.
const SLOTS_CLAIMED: u32 = 16;
/// The longest payload that can run on from its slot over the next.
pub const WIDE: usize = copy::SHORT + copy::LINE;
/// The longest payload that counts as light traffic.
pub const LIGHT: usize = 8 << 10;
/// The longest message after which the ring is made ready for another.
const MOST_PREPARED: usize = 256 << 10;
/// The longest payload that is packed on the stack and then copied.
pub const STAGE: usize = 32 << 10;

/// Where a payload is stowed. It takes the payload's place in a slot or a seat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spot(pub u32);

impl Spot {
    const NEXT_IN_RING: Spot = Spot(u32::MAX);
    const START_OF_RING: Spot = Spot(u32::MAX - 1);
    /// Beside a tray's number: the payload is announced early.
    const EARLY: u32 = 1 << 30;

    /// The tray's number, and whether it may still be being filled.
    #[inline]
    fn tray(self) -> Option<(u32, bool)> {
        (self.0 < Spot::START_OF_RING.0).then_some((self.0 & !Spot::EARLY, self.0 & Spot::EARLY != 0))
    }
}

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
    /// The last one is only ever run over.
    slots: [Slot; SLOTS + 1],
    /// The [`Position`] up to which the consumer is done.
    consumed: Padded,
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
    /// Slots so far, which wraps. A narrower count would be loaded wider than it was stored, and such a load waits for
    /// all earlier stores, cache misses and all.
    frames: u32,
    /// Bytes of the ring so far, which wraps.
    bytes: u32,
}

impl Position {
    #[inline]
    fn to_word(self) -> u64 {
        u64::from(self.frames) | u64::from(self.bytes) << 32
    }

    #[inline]
    fn from_word(word: u64) -> Position {
        Position { frames: word as u32, bytes: (word >> 32) as u32 }
    }

    #[inline]
    fn next(self, bytes: u32) -> Position {
        Position { frames: self.frames.wrapping_add(1), bytes }
    }
}

/// A lane and its ring, whose size is a power of two.
#[derive(Clone, Copy)]
pub struct Track {
    pub lane: &'static Lane,
    pub ring: &'static [Line],
    /// All those of the host.
    pub trays: &'static [Tray],
    /// A longer payload is stowed. It is [`copy::SHORT`] or [`WIDE`].
    pub longest_in_slots: usize,
}

impl Track {
    #[inline]
    fn ring_len(&self) -> u32 {
        size_of_val(self.ring) as u32
    }

    #[inline]
    fn slot(&self, frame: u32) -> &'static Slot {
        &self.lane.slots[frame as usize % SLOTS]
    }

    /// That of a frame that has been written. Acquire pairs with the Release in [`Producer::push`].
    #[inline(always)]
    fn stamp(&self, frame: u32) -> Option<u64> {
        Some(self.slot(frame).stamp.load(Acquire)).filter(|&stamp| stamp as u16 == frame.wrapping_add(1) as u16)
    }

    /// A pointer to all slots from a frame's payload on.
    #[inline]
    fn payload(&self, frame: u32) -> *mut u8 {
        let slot = self.lane.slots.as_ptr().wrapping_add(frame as usize % SLOTS);
        slot.cast::<u8>().cast_mut().wrapping_add(offset_of!(Slot, payload))
    }

    /// The first comparison is free where a payload is known to be short.
    #[inline(always)]
    pub fn stows(&self, len: usize) -> bool {
        len > copy::SHORT && len > self.longest_in_slots
    }

    /// The count of bytes at which the ring next starts over.
    #[inline]
    fn rewind(&self, at: u32) -> u32 {
        at.wrapping_add(self.ring_len() - 1) & !(self.ring_len() - 1)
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
    pub track: Track,
    sender: u16,
    at: Position,
    /// What the consumer had done when last asked. Asking costs a cache miss, so it waits until the lane seems full.
    consumed: Position,
    distance: Distance,
    /// After each stretch of this many bytes, a power of two, an empty ring starts over. So light traffic stays in a
    /// few pages, which are mapped and cached already.
    stretch: u32,
    has_ended_stretch: bool,
    /// For the latest payload that was stowed.
    pub has_used_ring: bool,
    /// The tray that has only the first piece of its payload, until [`finish`](Self::finish).
    unfinished: Option<&'static Tray>,
}

impl Producer {
    pub fn new(track: Track, sender: u16, stretch: u32) -> Producer {
        let (at, distance) = (Position::default(), Distance::default());
        Producer {
            track,
            sender,
            at,
            consumed: at,
            distance,
            stretch,
            has_ended_stretch: false,
            has_used_ring: false,
            unfinished: None,
        }
    }

    /// How many slots have been filled. It wraps.
    #[inline]
    pub fn frames(&self) -> u32 {
        self.at.frames
    }

    /// Acquire pairs with the Release in [`Consumer::give_back`]: what it has read may now be overwritten.
    #[inline]
    fn ask_consumer(&self) -> Position {
        Position::from_word(self.track.lane.consumed.0.load(Acquire))
    }

    /// The consumer may not yet know of bytes that were skipped in rewinding.
    #[inline]
    fn refresh(&mut self) {
        let Position { frames, bytes } = self.ask_consumer();
        let is_later = bytes.wrapping_sub(self.consumed.bytes).cast_signed() > 0;
        self.consumed = Position { frames, bytes: if is_later { bytes } else { self.consumed.bytes } };
    }

    /// A frame may take two slots. One more stays free, so that a byte can tell any two waiting frames apart.
    #[inline]
    fn has_room(&self, end: Option<u32>) -> bool {
        (self.at.frames.wrapping_sub(self.consumed.frames) as usize) < SLOTS - 2
            && end.is_none_or(|end| end.wrapping_sub(self.consumed.bytes) <= self.track.ring_len())
    }

    /// For a slot, and for the ring's bytes up to `end`.
    #[inline(always)]
    fn find_room(&mut self, end: Option<u32>) -> bool {
        self.has_room(end) || {
            self.refresh();
            self.has_room(end)
        }
    }

    /// False if there is no room. The payload is at most half the ring. `trays` are for [`stow`](Self::stow).
    #[inline(always)]
    pub fn push(&mut self, header: &Header, payload: Payload<'_>, trays: Choice<'_>) -> bool {
        let (slot, len) = (self.track.slot(self.at.frames), payload.size());
        if !self.find_room(None) {
            return false;
        } else if !self.track.stows(len) {
            // SAFETY: there is room, so the consumer is done with this slot and the next.
            unsafe { payload.write(self.track.payload(self.at.frames)) };
        } else {
            let Some(spot) = self.stow(payload, trays) else { return false };
            // SAFETY: as above.
            unsafe { slot.payload.get().cast::<Spot>().write(spot) };
        }
        // SAFETY: as above. Word by word: a wider load would have to wait for the stores that built the header.
        (0..header.len())
            .for_each(|word| unsafe { slot.header.get().cast::<u64>().add(word).write_volatile(header[word]) });
        self.at = self.at.next(self.at.bytes);
        slot.stamp.store(u64::from(self.at.frames as u16) | u64::from(self.sender) << 16 | (len as u64) << 32, Release);
        self.move_on();
        if len > copy::SHORT && !self.track.stows(len) {
            self.at = self.at.next(self.at.bytes);
            self.move_on();
        }
        true
    }

    /// Gets the coming slots out of the consumer's cache.
    #[inline(always)]
    fn move_on(&self) {
        prefetch::for_writing(self.track.slot(self.at.frames.wrapping_add(SLOTS_AHEAD)));
        if self.at.frames.is_multiple_of(SLOTS_CLAIMED) && !Caches::are_mesh() {
            self.claim_slots();
        }
    }

    /// AMD's cores ignore a prefetch of a line that they share, so each frame would wait for its own. Stores in a row
    /// wait together.
    #[inline(never)]
    fn claim_slots(&self) {
        let free = (SLOTS as u32).saturating_sub(self.at.frames.wrapping_sub(self.consumed.frames));
        // The first may be the one that the latest payload has run over.
        for ahead in 1..free.min(SLOTS_CLAIMED + 1) {
            // SAFETY: the consumer is done with this slot, and reads no more than its stamp until that is written.
            unsafe { self.track.payload(self.at.frames.wrapping_add(ahead)).write_volatile(0) };
        }
    }

    /// Writes a payload that the caller announces itself: on one of `trays`, or else in the ring if that has room.
    #[inline(always)]
    pub fn stow(&mut self, payload: Payload<'_>, trays: Choice<'_>) -> Option<Spot> {
        let tray = trays.and_then(|(stack, traffic)| Some((stack.pop()?, traffic)));
        self.has_used_ring = tray.is_none();
        let Some((tray, traffic)) = tray else { return self.write_to_ring(payload) };
        assert!(payload.size() <= TRAY);
        let place = tray.among(self.track.trays);
        match payload {
            Payload::InPlace { start, len } => {
                self.unfinished = (len > LIGHT && traffic == Traffic::OneWay).then_some(place);
                // SAFETY: the tray is this rank's, and has room.
                unsafe {
                    copy::to_own(start, place.start(), if self.unfinished.is_some() { piece_of(len) } else { len })
                }
            }
            Payload::Filled { fill, .. } => fill(place.start()),
        }
        Some(Spot(tray.give_up() | if self.unfinished.is_some() { Spot::EARLY } else { 0 }))
    }

    /// Writes what [`stow`](Self::stow) has left of a payload, once that is announced.
    #[inline(always)]
    pub fn finish(&mut self, payload: Payload<'_>) {
        if let Payload::InPlace { start, len } = payload
            && len > LIGHT
            && let Some(tray) = self.unfinished.take()
        {
            // SAFETY: the consumer reads no part before it is told of it, nor uses the tray again.
            let write = |part: Range<usize>| unsafe {
                copy::to_own(start.add(part.start), tray.start().add(part.start), part.len())
            };
            aside(move || tray.fill_rest(len, write));
        }
    }

    #[inline(always)]
    fn write_to_ring(&mut self, payload: Payload<'_>) -> Option<Spot> {
        let len = payload.size();
        let rewinds = std::mem::take(&mut self.has_ended_stretch) && len <= LIGHT && self.rewind_if_empty();
        let (to, end) = self.track.place(self.at.bytes, len);
        self.find_room(Some(end)).then_some(())?;
        let stores = self.distance.stores(len);
        // SAFETY: there is room, so the consumer is done with these bytes.
        unsafe {
            match payload {
                Payload::InPlace { start, len } => copy::to_lines(start, to, len, stores),
                Payload::Filled { fill, .. } if len <= STAGE && !copy::fetches_destination(len, stores) => {
                    fill_by_way_of_stage(fill, to, len, stores)
                }
                Payload::Filled { fill, .. } => fill(to),
            }
        }
        self.has_ended_stretch = self.at.bytes ^ end >= self.stretch;
        self.at.bytes = end;
        Some(if rewinds { Spot::START_OF_RING } else { Spot::NEXT_IN_RING })
    }

    #[cold]
    fn rewind_if_empty(&mut self) -> bool {
        self.refresh();
        let is_empty = self.consumed.bytes == self.at.bytes;
        if is_empty {
            self.at.bytes = self.track.rewind(self.at.bytes);
            self.consumed.bytes = self.at.bytes;
        }
        is_empty
    }

    /// Before a push into the common lane. Another sender's turn counts as no room, so nobody spins on a holder that has
    /// lost its CPU.
    #[cold]
    pub fn take_turn(&mut self, common: &CommonLane) -> bool {
        // Acquire pairs with the Release in `end_turn`.
        if common.busy.swap(true, Acquire) {
            return false;
        }
        self.at = Position::from_word(common.position.load(Relaxed));
        // The other senders would not know of a rewinding.
        (self.consumed, self.has_ended_stretch) = (self.ask_consumer(), false);
        true
    }

    #[cold]
    pub fn end_turn(&self, common: &CommonLane) {
        common.position.store(self.at.to_word(), Relaxed);
        common.busy.store(false, Release);
    }

    /// Uses the time while a message of `len` bytes is on its way through the ring to get ready for another like it.
    ///
    /// The ring's next lines are still in the consumer's cache. Taking them back now halves the latency of the next
    /// message.
    #[inline(never)]
    pub fn prepare(&mut self, len: usize, has_time: bool) {
        let (spare, end) = self.track.place(self.at.bytes, distance::TRIAL);
        if self.distance.is_trial_due(len) && self.find_room(Some(end)) {
            // SAFETY: the consumer is done with these bytes, and they start a line.
            unsafe { self.distance.try_both(spare) };
        } else if has_time && len <= MOST_PREPARED && copy::fetches_destination(len, self.distance.stores(len)) {
            let len = len.min(self.track.ring_len() as usize / 2);
            let at =
                if self.has_ended_stretch && len <= LIGHT { self.track.rewind(self.at.bytes) } else { self.at.bytes };
            let (next, end) = self.track.place(at, len);
            // After a long message, the next lines may have yet to be read.
            if len <= LIGHT || self.find_room(Some(end)) {
                (0..len).step_by(copy::LINE).for_each(|at| prefetch::for_writing(next.wrapping_add(at)));
            }
        }
    }
}

/// Packing into this core's own cache and copying from there is faster than fetching the ring's lines one by one.
///
/// # Safety
/// `len` is at most [`STAGE`], and `to` has room for it.
#[inline(never)]
unsafe fn fill_by_way_of_stage(fill: &dyn Fn(*mut u8), to: *mut u8, len: usize, stores: Stores) {
    let mut stage = MaybeUninit::<[Line; STAGE / copy::LINE]>::uninit();
    fill(stage.as_mut_ptr().cast());
    // SAFETY: passed on from the caller.
    unsafe { copy::to_lines(stage.as_ptr().cast(), to, len, stores) };
}

#[inline(always)]
fn len_in(stamp: u64) -> usize {
    (stamp >> 32) as usize
}

pub struct Consumer {
    pub track: Track,
    at: Position,
    /// What the latest frame came on, for the caller to keep.
    pub tray: Option<Held>,
}

impl Consumer {
    pub fn new(track: Track) -> Consumer {
        Consumer { track, at: Position::default(), tray: None }
    }

    /// How many slots have been taken. It wraps.
    #[inline]
    pub fn frames(&self) -> u32 {
        self.at.frames
    }

    #[inline(always)]
    fn stamp(&self) -> Option<u64> {
        self.track.stamp(self.at.frames)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.stamp().is_none()
    }

    #[inline(always)]
    pub fn is_next_short(&self) -> bool {
        self.stamp().is_some_and(|stamp| len_in(stamp) <= copy::SHORT)
    }

    pub fn is_next_on_tray(&self) -> bool {
        // SAFETY: the stamp says that the frame is written, with a long payload.
        self.stamp().is_some_and(|stamp| self.track.stows(len_in(stamp)) && unsafe { self.spot() }.tray().is_some())
    }

    /// Of the next frame, which must be written and have a long payload.
    #[inline(always)]
    unsafe fn spot(&self) -> Spot {
        // SAFETY: passed on from the caller.
        unsafe { self.track.slot(self.at.frames).payload.get().cast::<Spot>().read() }
    }

    /// Fetches the ring's lines for a next payload of `len` bytes, so that they travel beside the frame's own line.
    #[inline(always)]
    pub fn anticipate(&self, len: usize) {
        let (start, _) = self.track.place(self.at.bytes, len);
        (0..len.div_ceil(copy::LINE)).for_each(|line| prefetch::for_reading(start.wrapping_add(line * copy::LINE)));
    }

    /// Shows the next frame, with its sender, to `accept`, and removes it unless that gives `None`.
    #[inline(always)]
    pub fn take<T>(&mut self, accept: impl FnOnce(u16, &Header, Incoming<'_>) -> Option<T>) -> Option<T> {
        let (frame, stamp) = (self.at.frames, self.stamp()?);
        let (slot, len) = (self.track.slot(frame), len_in(stamp));
        // SAFETY: the stamp says that the frame is written, and it stays until `consumed` moves past it.
        let (header, spot) = unsafe { (&*slot.header.get(), self.track.stows(len).then(|| self.spot())) };
        let (payload, end) = match spot {
            None => {
                // SAFETY: as above.
                (Incoming::whole(unsafe { std::slice::from_raw_parts(self.track.payload(frame), len) }), self.at.bytes)
            }
            // SAFETY: as above.
            Some(spot) => unsafe { self.find(len, spot) },
        };
        let accepted = accept((stamp >> 16) as u16, header, payload)?;
        self.at = self.at.next(end);
        if let Some(spot) = spot {
            // SAFETY: as above.
            unsafe { self.vacate(len, spot) };
        } else if len > copy::SHORT {
            self.pass_overrun_slot();
        }
        if frame ^ self.at.frames >= SLOTS_RETURNED {
            self.give_back();
        }
        Some(accepted)
    }

    /// Like [`take`](Self::take), for up to `most` frames that fit their slots. `accept` is told how many slots went before.
    #[inline(always)]
    pub fn take_short(&mut self, most: u32, mut accept: impl FnMut(u32, &Header, &[u8]) -> bool) -> u32 {
        let (track, first) = (self.track, self.at.frames);
        let mut frame = first;
        while frame != first.wrapping_add(most)
            && let Some(len) = track.stamp(frame).map(len_in).filter(|&len| len <= copy::SHORT)
        {
            let slot = track.slot(frame);
            // SAFETY: the stamp says that the frame is written, and it stays until `consumed` moves past it.
            let (header, payload) = unsafe { (&*slot.header.get(), &*slot.payload.get()) };
            if !accept(frame, header, &payload[..len]) {
                break;
            }
            frame = frame.wrapping_add(1);
        }
        self.at.frames = frame;
        if first ^ frame >= SLOTS_RETURNED {
            self.give_back();
        }
        frame.wrapping_sub(first)
    }

    /// What a payload has left there must not pass for a stamp, when the slot's turn comes again.
    #[inline]
    fn pass_overrun_slot(&mut self) {
        let slot = self.track.slot(self.at.frames);
        self.at = self.at.next(self.at.bytes);
        slot.stamp.store(u64::from(self.at.frames as u16), Relaxed);
    }

    /// Like [`take`](Self::take), for a payload that has no slot.
    ///
    /// # Safety
    /// It must be the next one, from a [`Producer::stow`] that has happened before.
    #[inline(always)]
    pub unsafe fn take_stowed<T>(
        &mut self,
        len: usize,
        spot: Spot,
        accept: impl FnOnce(Incoming<'_>) -> Option<T>,
    ) -> Option<T> {
        // SAFETY: passed on from the caller.
        let (payload, end) = unsafe { self.find(len, spot) };
        let accepted = accept(payload)?;
        self.at.bytes = end;
        // SAFETY: passed on from the caller.
        unsafe { self.vacate(len, spot) };
        Some(accepted)
    }

    /// The next stowed payload, which must have been written, and the ring's count of bytes after it.
    #[inline(always)]
    unsafe fn find(&self, len: usize, spot: Spot) -> (Incoming<'static>, u32) {
        let (start, end) = match spot.tray() {
            None if spot == Spot::NEXT_IN_RING => self.track.place(self.at.bytes, len),
            None => self.track.place(self.track.rewind(self.at.bytes), len),
            Some((tray, false)) => (self.track.trays[tray as usize].start(), self.at.bytes),
            Some((tray, true)) => {
                // SAFETY: it stays there until its spot is vacated.
                return (unsafe { Incoming::filling(&self.track.trays[tray as usize], len) }, self.at.bytes);
            }
        };
        // SAFETY: as above.
        (Incoming::whole(unsafe { std::slice::from_raw_parts(start, len) }), end)
    }

    /// Once for each stowed payload, when it has been read.
    #[inline(always)]
    unsafe fn vacate(&mut self, len: usize, spot: Spot) {
        let Some((tray, was_early)) = spot.tray() else { return self.give_back() };
        if was_early {
            self.track.trays[tray as usize].clear(len);
        }
        // SAFETY: the producer has given it up, and is done with it.
        self.tray = Some(unsafe { Held::take_over(tray) });
    }

    #[inline(always)]
    fn give_back(&self) {
        self.track.lane.consumed.0.store(self.at.to_word(), Release);
    }
}

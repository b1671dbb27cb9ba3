//! The sending end of a queue.

use super::cells::{Announce, CELL, Choice, piece_of};
use super::distance::{self, Distance};
use super::queue::{LIGHT, Line, Position, SLOTS, SharedQueue, Spot, Track};
use crate::btl::{Header, Payload};
use crate::sys::copy::{self, Stores};
use crate::sys::{aside, caches, prefetch};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The producer takes slots back this far ahead. Any further, and the consumer's prefetcher takes them again first.
const SLOTS_AHEAD: u32 = 3;
/// Where that does not work, it takes this many at a time.
const SLOTS_CLAIMED: u32 = 16;
/// The longest message after which the ring is made ready for another.
const MOST_PREPARED: usize = 256 << 10;
/// The longest payload that is packed on the stack and then copied.
pub const STAGE: usize = 32 << 10;

/// When an empty ring starts over, so that traffic stays in a few pages, which are mapped and cached already.
#[derive(Clone, Copy)]
pub struct Rewinding {
    /// After each stretch of this many bytes, a power of two.
    pub stretch: u32,
    /// Only for a payload of at most this length.
    pub longest: usize,
}

impl Rewinding {
    pub const ROOMY: Rewinding = Rewinding { stretch: 64 << 10, longest: LIGHT };
    /// Ranks that share a CPU also share its caches.
    pub const CROWDED: Rewinding = Rewinding { stretch: 4 << 10, longest: usize::MAX };
}

pub struct Producer {
    pub track: Track,
    sender: u16,
    at: Position,
    /// What the consumer had done when last asked. Asking costs a cache miss, so it waits until the queue seems full.
    consumed: Position,
    pub distance: Distance,
    rewinding: Rewinding,
    has_ended_stretch: bool,
    /// Since the owner last cleared this. A long message may end in a stub that went on a cell.
    pub has_used_ring: bool,
    /// The cell that has only the first piece of its payload, until [`finish`](Self::finish).
    unfinished: Option<usize>,
}

impl Producer {
    pub fn new(track: Track, sender: u16, rewinding: Rewinding) -> Producer {
        let (at, distance) = (Position::default(), Distance::default());
        Producer {
            track,
            sender,
            at,
            consumed: at,
            distance,
            rewinding,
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

    /// Acquire pairs with the Release in `Consumer::give_back`: what it has read may now be overwritten.
    #[inline]
    fn ask_consumer(&self) -> Position {
        Position::from_word(self.track.queue.consumed.0.load(Acquire))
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

    /// False if there is no room. The payload is at most half the ring. `cells` are for [`stow`](Self::stow).
    #[inline(always)]
    pub fn push(&mut self, header: &Header, payload: Payload<'_>, cells: Choice<'_>) -> bool {
        let (slot, len) = (self.track.slot(self.at.frames), payload.size());
        if !self.find_room(None) {
            return false;
        } else if !self.track.stows(len) {
            // SAFETY: there is room, so the consumer is done with this slot and the next.
            unsafe { payload.write(self.track.payload(self.at.frames)) };
        } else {
            let Some(spot) = self.stow(payload, cells) else { return false };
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
        if self.at.frames.is_multiple_of(SLOTS_CLAIMED) && caches::here().claims_slots {
            self.claim_slots();
        }
    }

    /// Without a prefetch each frame would wait for its own line. Stores in a row wait together.
    #[inline(never)]
    fn claim_slots(&self) {
        let free = (SLOTS as u32).saturating_sub(self.at.frames.wrapping_sub(self.consumed.frames));
        // The first may be the one that the latest payload has run over.
        for ahead in 1..free.min(SLOTS_CLAIMED + 1) {
            // SAFETY: the consumer is done with this slot, and reads no more than its stamp until that is written.
            unsafe { self.track.payload(self.at.frames.wrapping_add(ahead)).write_volatile(0) };
        }
    }

    /// Writes a payload that the caller announces itself: on one of `cells`, or else in the ring if that has room.
    #[inline(always)]
    pub fn stow(&mut self, payload: Payload<'_>, cells: Choice<'_>) -> Option<Spot> {
        let cell = cells.and_then(|(stack, announce)| Some((stack.pop()?, announce)));
        self.has_used_ring |= cell.is_none();
        let Some((cell, announce)) = cell else { return self.write_to_ring(payload) };
        assert!(payload.size() <= CELL);
        let place = &self.track.cells[cell.index()];
        match payload {
            Payload::InPlace { start, len } => {
                self.unfinished = (len > LIGHT && announce == Announce::Early).then_some(cell.index());
                // SAFETY: the cell is this rank's, and has room.
                unsafe {
                    copy::to_own(start, place.start(), if self.unfinished.is_some() { piece_of(len) } else { len })
                }
            }
            Payload::Filled { fill, .. } => fill(place.start()),
        }
        Some(Spot(cell.give_up() | if self.unfinished.is_some() { Spot::EARLY } else { 0 }))
    }

    /// Writes what [`stow`](Self::stow) has left of a payload, once that is announced.
    #[inline(always)]
    pub fn finish(&mut self, payload: Payload<'_>) {
        if let Payload::InPlace { start, len } = payload
            && len > LIGHT
            && let Some(cell) = self.unfinished.take()
        {
            let (gauge, cell) = (&self.track.gauges[cell], &self.track.cells[cell]);
            // SAFETY: the consumer reads no part before it is told of it, nor uses the cell again.
            let write = |part: Range<usize>| unsafe {
                copy::to_own(start.add(part.start), cell.start().add(part.start), part.len())
            };
            aside(move || gauge.fill_rest(len, write));
        }
    }

    #[inline(always)]
    fn write_to_ring(&mut self, payload: Payload<'_>) -> Option<Spot> {
        let len = payload.size();
        let rewinds =
            std::mem::take(&mut self.has_ended_stretch) && len <= self.rewinding.longest && self.rewind_if_empty();
        let (to, end) = self.track.place(self.at.bytes, len);
        self.find_room(Some(end)).then_some(())?;
        if len >= distance::TRIAL && self.distance.is_trial_due() {
            // SAFETY: the consumer is done with these bytes, and they start a line.
            unsafe { self.distance.try_both(to) };
        }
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
        self.has_ended_stretch = self.at.bytes ^ end >= self.rewinding.stretch;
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

    /// Before a push into the shared queue. Another sender's turn counts as no room, so nobody spins on a holder that has
    /// lost its CPU.
    #[cold]
    pub fn take_turn(&mut self, common: &SharedQueue) -> bool {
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
    pub fn end_turn(&self, common: &SharedQueue) {
        common.position.store(self.at.to_word(), Relaxed);
        common.busy.store(false, Release);
    }

    /// Uses the time while a message of `len` bytes is on its way through the ring to get ready for another like it.
    ///
    /// The ring's next lines are still in the consumer's cache. Taking them back now halves the latency of the next
    /// message.
    #[inline(never)]
    pub fn prepare(&mut self, len: usize, has_time: bool) {
        self.distance.count(len);
        if self.distance.is_trial_due() {
            // Long frames are tried in their own place: a ring that starts over may never have used what follows them.
            let (spare, end) = self.track.place(self.at.bytes, distance::TRIAL);
            if len < 2 * distance::TRIAL && self.find_room(Some(end)) {
                // SAFETY: the consumer is done with these bytes, and they start a line.
                unsafe { self.distance.try_both(spare) };
            }
        } else if has_time && len <= MOST_PREPARED && copy::fetches_destination(len, self.distance.stores(len)) {
            let len = len.min(self.track.ring_len() as usize / 2);
            let at =
                if self.has_ended_stretch && len <= LIGHT { self.track.rewind(self.at.bytes) } else { self.at.bytes };
            let (next, end) = self.track.place(at, len);
            // After a long message, the next lines may have yet to be read.
            if len <= LIGHT || self.find_room(Some(end)) {
                prefetch::lines(next, len).for_each(prefetch::for_writing);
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

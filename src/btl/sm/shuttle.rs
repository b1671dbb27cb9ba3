//! A shuttle: one cache line that two ranks share for their tiniest frames, in both directions.
//!
//! A frame in a lane costs two trips between cores: the producer takes the line from the polling consumer, who then
//! fetches it back. A reply in the line that its request came in costs one, as the line is already there.
//!
//! There is room for little, so a frame rides only if it is like the last tiny one in its lane, but for its payload and
//! the last four bytes of its header. Room comes back only with traffic the other way, which leaves one-way streams to
//! the lane.

use crate::btl::Header;
use crate::sys::host_memory::Shared;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

pub const TINY: usize = 8;
/// With two, ranks that exchange frames over and over never wait for room.
const SEATS: usize = 2;

/// Alone in a pair of cache lines, as processors fetch them in pairs.
#[derive(Default)]
#[repr(C, align(128))]
pub struct ShuttleLine([Half; 2]);

/// What one rank writes.
#[derive(Default)]
#[repr(C)]
struct Half {
    payloads: [AtomicU64; SEATS],
    header_ends: [AtomicU32; SEATS],
    /// The frame's number, and how many frames of the lane go before it.
    stamps: [AtomicU16; SEATS],
    /// How many of the other rank's frames this one has taken.
    taken: AtomicU8,
}

// SAFETY: only atomics, and zero is an empty shuttle.
unsafe impl Shared for ShuttleLine {}

/// What a frame that rides is like.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Pattern {
    header: Header,
    len: usize,
}

impl Pattern {
    #[inline(always)]
    fn of(&[a, b, c]: &Header, len: usize) -> Pattern {
        Pattern { header: [a, b, c & u64::from(u32::MAX)], len }
    }
}

/// One rank's end. All counts wrap.
pub struct Shuttle {
    pub peer: u16,
    ours: &'static Half,
    theirs: &'static Half,
    outgoing: Option<Pattern>,
    incoming: Pattern,
    sent: u8,
    /// What `theirs.taken` was when last read.
    acknowledged: u8,
    taken: u8,
    /// What `ours.taken` is.
    announced: u8,
}

#[inline(always)]
fn stamp(count: u8, after: u8) -> u16 {
    u16::from_le_bytes([count.wrapping_add(1), after])
}

impl Shuttle {
    pub fn new(line: &'static ShuttleLine, me: u16, peer: u16) -> Shuttle {
        let (ours, theirs) = (&line.0[usize::from(me > peer)], &line.0[usize::from(me < peer)]);
        let incoming = Pattern::default();
        Shuttle { peer, ours, theirs, outgoing: None, incoming, sent: 0, acknowledged: 0, taken: 0, announced: 0 }
    }

    /// Acquire pairs with the Release in `announce`: the seats that they have read may be used again.
    #[inline(always)]
    fn refresh(&mut self) {
        self.acknowledged = self.theirs.taken.load(Acquire);
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        usize::from(self.sent.wrapping_sub(self.acknowledged)) < SEATS
    }

    #[inline(always)]
    fn announce(&mut self) {
        self.announced = self.taken;
        self.ours.taken.store(self.taken, Release);
    }

    /// Sends a tiny frame that follows `after` frames of the lane. False if it has to go in the lane itself.
    #[inline(always)]
    pub fn push(&mut self, after: u8, header: &Header, payload: [u8; TINY], len: usize) -> bool {
        if !self.has_room() {
            self.refresh();
        }
        if !self.has_room() || self.outgoing != Some(Pattern::of(header, len)) {
            return false;
        }
        let seat = usize::from(self.sent) % SEATS;
        self.ours.payloads[seat].store(u64::from_ne_bytes(payload), Relaxed);
        self.ours.header_ends[seat].store((header[2] >> 32) as u32, Relaxed);
        self.announce();
        self.ours.stamps[seat].store(stamp(self.sent, after), Release);
        self.sent = self.sent.wrapping_add(1);
        true
    }

    /// A tiny frame has gone into the lane.
    #[inline(always)]
    pub fn note_sent(&mut self, header: &Header, len: usize) {
        self.outgoing = Some(Pattern::of(header, len));
        if self.announced != self.taken {
            self.announce();
        }
    }

    /// A tiny frame has come out of the lane.
    #[inline(always)]
    pub fn note_taken(&mut self, header: &Header, len: usize) {
        self.incoming = Pattern::of(header, len);
    }

    /// Whether a frame is here that follows `after` frames of the lane. Acquire pairs with the Release in `push`.
    #[inline(always)]
    pub fn is_next(&self, after: u8) -> bool {
        self.theirs.stamps[usize::from(self.taken) % SEATS].load(Acquire) == stamp(self.taken, after)
    }

    /// The frame that [`is_next`](Self::is_next): its header, and its payload with the length.
    #[inline(always)]
    pub fn peek(&self) -> (Header, [u8; TINY], usize) {
        let (seat, Pattern { mut header, len }) = (usize::from(self.taken) % SEATS, self.incoming);
        header[2] |= u64::from(self.theirs.header_ends[seat].load(Relaxed)) << 32;
        (header, self.theirs.payloads[seat].load(Relaxed).to_ne_bytes(), len)
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.taken = self.taken.wrapping_add(1);
        self.refresh();
    }
}

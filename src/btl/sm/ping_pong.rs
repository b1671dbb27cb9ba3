//! A ping-pong line: one cache line in which two ranks send their shortest frames, in both directions.
//!
//! ```text
//! | lower rank: 2 words, 2 header ends, 2 stamps, count taken | higher rank: the same |
//! ```
//!
//! A frame in a queue costs two trips between cores: the producer takes the line from the polling consumer, who then
//! fetches it back. A reply in the line that its request came in costs one, as the line is already there.
//!
//! An entry has room for a payload of one word, and for the last four bytes of the header. So a
//! frame goes here only if the rest is as in the last frame of its queue. Entries are freed only by traffic the other
//! way, which leaves one-way streams to the queue.

use crate::btl::Header;
use crate::sys::Shared;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// With two, ranks that exchange frames over and over never wait for room.
const ENTRIES: usize = 2;

/// Alone in a pair of cache lines, as processors fetch them in pairs.
#[derive(Default)]
#[repr(C, align(128))]
pub struct PingPongLine([Half; 2]);

/// What one rank writes.
#[derive(Default)]
#[repr(C)]
struct Half {
    words: [AtomicU64; ENTRIES],
    header_ends: [AtomicU32; ENTRIES],
    /// The frame's number, and how many slots of the queue go before it.
    stamps: [AtomicU16; ENTRIES],
    /// How many of the other rank's frames this one has taken.
    taken: AtomicU8,
}

// SAFETY: only atomics, and zero is an empty line.
unsafe impl Shared for PingPongLine {}

/// The part of a frame that an entry leaves out.
#[derive(Clone, Copy)]
struct Pattern {
    header: Header,
    len: usize,
}

impl Pattern {
    const NONE: Pattern = Pattern { header: [0; 3], len: usize::MAX };

    #[inline(always)]
    fn of(&[a, b, c]: &Header, len: usize) -> Pattern {
        Pattern { header: [a, b, c & u64::from(u32::MAX)], len }
    }

    /// Word by word: a wider comparison would have to wait for the stores that built the header.
    #[inline(always)]
    fn fits(&self, &[a, b, c]: &Header, len: usize) -> bool {
        let [first, second, third] = self.header;
        self.len == len && first == a && third as u32 == c as u32 && second == b
    }
}

/// One rank's end. All counts wrap, and only their low bytes are shared.
pub struct PingPong {
    pub peer: u16,
    ours: &'static Half,
    theirs: &'static Half,
    outgoing: Pattern,
    incoming: Pattern,
    sent: u32,
    /// What `theirs.taken` was when last read.
    acknowledged: u32,
    taken: u32,
    /// What `ours.taken` is.
    published: u32,
}

#[inline(always)]
fn stamp(count: u32, after: u32) -> u16 {
    u16::from_le_bytes([count.wrapping_add(1) as u8, after as u8])
}

impl PingPong {
    pub fn new(line: &'static PingPongLine, me: u16, peer: u16) -> PingPong {
        let (ours, theirs) = (&line.0[usize::from(me > peer)], &line.0[usize::from(me < peer)]);
        let (outgoing, incoming) = (Pattern::NONE, Pattern::NONE);
        PingPong { peer, ours, theirs, outgoing, incoming, sent: 0, acknowledged: 0, taken: 0, published: 0 }
    }

    /// How many frames have been taken. It wraps.
    pub fn taken(&self) -> u32 {
        self.taken
    }

    /// Acquire pairs with the Release in `publish`: the entries that the peer has read may be used again.
    #[inline(always)]
    fn refresh(&mut self) {
        self.acknowledged = self.theirs.taken.load(Acquire).into();
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        usize::from(self.sent.wrapping_sub(self.acknowledged) as u8) < ENTRIES
    }

    #[inline(always)]
    fn publish(&mut self) {
        self.published = self.taken;
        self.ours.taken.store(self.taken as u8, Release);
    }

    /// Whether a frame can go in the line now. If not, it has to go in the queue.
    #[inline(always)]
    pub fn admits(&mut self, header: &Header, len: usize) -> bool {
        if !self.has_room() {
            self.refresh();
        }
        self.has_room() && self.outgoing.fits(header, len)
    }

    /// Sends a frame that has been admitted, and that follows `after` slots of the queue.
    #[inline(always)]
    pub fn push(&mut self, after: u32, header: &Header, word: u64) {
        let entry = self.sent as usize % ENTRIES;
        self.ours.words[entry].store(word, Relaxed);
        self.ours.header_ends[entry].store((header[2] >> 32) as u32, Relaxed);
        self.publish();
        self.ours.stamps[entry].store(stamp(self.sent, after), Release);
        self.sent = self.sent.wrapping_add(1);
    }

    /// A frame has gone into the queue.
    #[inline(always)]
    pub fn note_sent(&mut self, header: &Header, len: usize) {
        self.outgoing = Pattern::of(header, len);
        if self.published != self.taken {
            self.publish();
        }
    }

    /// A frame has come out of the queue.
    #[inline(always)]
    pub fn note_taken(&mut self, header: &Header, len: usize) {
        self.incoming = Pattern::of(header, len);
    }

    /// Whether the frame that follows `after` slots of the queue is here. Acquire pairs with the Release in `push`.
    #[inline(always)]
    pub fn has_next(&self, after: u32) -> bool {
        self.theirs.stamps[self.taken as usize % ENTRIES].load(Acquire) == stamp(self.taken, after)
    }

    /// The header and the word of that frame, and the length of its payload.
    #[inline(always)]
    pub fn peek(&self) -> (Header, u64, usize) {
        let (entry, Pattern { mut header, len }) = (self.taken as usize % ENTRIES, self.incoming);
        header[2] |= u64::from(self.theirs.header_ends[entry].load(Relaxed)) << 32;
        (header, self.theirs.words[entry].load(Relaxed), len)
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.taken = self.taken.wrapping_add(1);
        self.refresh();
    }
}

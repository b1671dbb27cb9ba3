//! A ping-pong line: one cache line that two ranks share to announce their frames, in both directions.
//!
//! A frame in a queue costs two trips between cores: the producer takes the line from the polling consumer, who then
//! fetches it back. A reply in the line that its request came in costs one, as the line is already there.
//!
//! There is room for little, so a frame rides only if it is like the last one of its [`Cargo`] in its queue, but for its
//! payload and the last four bytes of its header. Room comes back only with traffic the other way, which leaves one-way
//! streams to the queue.

use crate::btl::Header;
use crate::sys::host_memory::Shared;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

pub const TINY: usize = 8;
/// With two, ranks that exchange frames over and over never wait for room.
const SEATS: usize = 2;

/// In a stamp: the frame's cargo is [`Cargo::Stowed`].
const STOWED: u16 = 1 << 7;

/// Where the payload of a frame that rides is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cargo {
    /// In the seat.
    Tiny,
    /// On a cell or in the queue's ring, and the seat says where.
    Stowed,
}

/// Alone in a pair of cache lines, as processors fetch them in pairs.
#[derive(Default)]
#[repr(C, align(128))]
pub struct PingPongLine([Half; 2]);

/// What one rank writes.
#[derive(Default)]
#[repr(C)]
struct Half {
    payloads: [AtomicU64; SEATS],
    header_ends: [AtomicU32; SEATS],
    /// The frame's number and cargo, and how many frames of the queue go before it.
    stamps: [AtomicU16; SEATS],
    /// How many of the other rank's frames this one has taken.
    taken: AtomicU8,
}

// SAFETY: only atomics, and zero is an empty ping-pong line.
unsafe impl Shared for PingPongLine {}

/// What a frame that rides is like.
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
    /// For each cargo.
    outgoing: [Pattern; 2],
    incoming: [Pattern; 2],
    sent: u32,
    /// What `theirs.taken` was when last read.
    acknowledged: u32,
    taken: u32,
    /// What `ours.taken` is.
    announced: u32,
    /// A tiny frame has ridden since the last look for a reply.
    pub is_unanswered: bool,
}

#[inline(always)]
fn stamp(count: u32, after: u32) -> u16 {
    u16::from_le_bytes([count.wrapping_add(1) as u8, after as u8]) & !STOWED
}

impl PingPong {
    pub fn new(line: &'static PingPongLine, me: u16, peer: u16) -> PingPong {
        let (ours, theirs) = (&line.0[usize::from(me > peer)], &line.0[usize::from(me < peer)]);
        let (outgoing, incoming) = ([Pattern::NONE; 2], [Pattern::NONE; 2]);
        PingPong {
            peer,
            ours,
            theirs,
            outgoing,
            incoming,
            sent: 0,
            acknowledged: 0,
            taken: 0,
            announced: 0,
            is_unanswered: false,
        }
    }

    /// Acquire pairs with the Release in `announce`: the seats that they have read may be used again.
    #[inline(always)]
    fn refresh(&mut self) {
        self.acknowledged = self.theirs.taken.load(Acquire).into();
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        usize::from(self.sent.wrapping_sub(self.acknowledged) as u8) < SEATS
    }

    #[inline(always)]
    fn announce(&mut self) {
        self.announced = self.taken;
        self.ours.taken.store(self.taken as u8, Release);
    }

    /// Whether a frame can ride now. If not, it has to go in the queue.
    #[inline(always)]
    pub fn admits(&mut self, cargo: Cargo, header: &Header, len: usize) -> bool {
        if !self.has_room() {
            self.refresh();
        }
        self.has_room() && self.outgoing[cargo as usize].fits(header, len)
    }

    /// Sends a frame that has been admitted, and that follows `after` frames of the queue.
    #[inline(always)]
    pub fn push(&mut self, after: u32, cargo: Cargo, header: &Header, in_seat: [u8; TINY]) {
        let seat = self.sent as usize % SEATS;
        self.ours.payloads[seat].store(u64::from_ne_bytes(in_seat), Relaxed);
        self.ours.header_ends[seat].store((header[2] >> 32) as u32, Relaxed);
        self.announce();
        self.ours.stamps[seat]
            .store(stamp(self.sent, after) | if cargo == Cargo::Stowed { STOWED } else { 0 }, Release);
        self.sent = self.sent.wrapping_add(1);
        self.is_unanswered = cargo == Cargo::Tiny;
    }

    /// A frame has gone into the queue.
    #[inline(always)]
    pub fn note_sent(&mut self, cargo: Cargo, header: &Header, len: usize) {
        self.outgoing[cargo as usize] = Pattern::of(header, len);
        if self.announced != self.taken {
            self.announce();
        }
    }

    /// A frame has come out of the queue.
    #[inline(always)]
    pub fn note_taken(&mut self, cargo: Cargo, header: &Header, len: usize) {
        self.incoming[cargo as usize] = Pattern::of(header, len);
    }

    /// The cargo of the frame that follows `after` frames of the queue, if it is here.
    #[inline(always)]
    pub fn next(&self, after: u32) -> Option<Cargo> {
        // Acquire pairs with the Release in `push`.
        let found = self.theirs.stamps[self.taken as usize % SEATS].load(Acquire);
        (found & !STOWED == stamp(self.taken, after)).then_some(if found & STOWED == 0 {
            Cargo::Tiny
        } else {
            Cargo::Stowed
        })
    }

    /// The [`next`](Self::next) frame: its header, what is in its seat, and the length of its payload.
    #[inline(always)]
    pub fn peek(&self, cargo: Cargo) -> (Header, [u8; TINY], usize) {
        let (seat, Pattern { mut header, len }) = (self.taken as usize % SEATS, self.incoming[cargo as usize]);
        header[2] |= u64::from(self.theirs.header_ends[seat].load(Relaxed)) << 32;
        (header, self.theirs.payloads[seat].load(Relaxed).to_ne_bytes(), len)
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.taken = self.taken.wrapping_add(1);
        self.refresh();
    }
}

//! Byte transports. They carry frames, reliably and in order for each pair, and know nothing of tags or datatypes.

mod router;
pub mod sm;
mod tally;
pub mod tcp;

pub use router::{PeerMemory, Route, Router};
pub use tally::FrameCount;

use crate::error::Result;
use crate::group::{Proc, ProcName};
use std::os::fd::BorrowedFd;

/// The part of a frame that the layer above defines.
pub type Header = [u64; 3];

/// The bytes of an outgoing frame.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    /// Memory that stays readable until the frame is [`Sent::Done`] or the peer [`Transport::is_flushed`].
    InPlace { start: *const u8, len: usize },
    /// Bytes that `fill` writes straight into the transport's memory, during the call.
    Filled { len: usize, fill: &'a dyn Fn(*mut u8) },
}

impl Payload<'_> {
    #[inline]
    pub fn size(&self) -> usize {
        match *self {
            Payload::InPlace { len, .. } | Payload::Filled { len, .. } => len,
        }
    }

    /// # Safety
    /// `to` must have room for [`size`](Self::size) bytes, and an in-place payload must be readable.
    #[inline(always)]
    pub unsafe fn write(&self, to: *mut u8) {
        match *self {
            // SAFETY: the caller vouches for both sides.
            Payload::InPlace { start, len } => unsafe { crate::sys::copy::bytes(start, to, len) },
            Payload::Filled { fill, .. } => fill(to),
        }
    }
}

/// What became of a frame. A frame is taken whole or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sent {
    /// It will arrive with no further call on this side.
    Done,
    /// It is taken, but needs [`Transport::poll`] to be called until the peer [`Transport::is_flushed`].
    Held,
    /// Try again after a poll.
    NoRoom,
}

/// Whether the sender is about to wait for a frame, or lets the transport gather it with those that follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    Now,
    ByNextPoll,
}

/// Where a transport hands in what has arrived.
pub trait Inbox {
    fn deliver(&mut self, from: Proc, header: &Header, payload: &[u8]);

    /// The final place of a payload that has not arrived yet, if it has a contiguous one. A transport that reads the
    /// payload to there calls [`landed`](Self::landed), perhaps in a later poll, instead of `deliver`. Either gets
    /// the header as this call leaves it.
    fn landing(&mut self, from: Proc, header: &mut Header, len: usize) -> Option<*mut u8>;

    fn landed(&mut self, from: Proc, header: &Header, len: usize);

    /// Whether the latest frame has ended a receive, and its caller had better post the next before more is handed in.
    fn is_sated(&self) -> bool {
        false
    }

    /// A process of another job has made contact; gives the number by which it is known here.
    fn identify(&mut self, name: ProcName) -> Proc;
}

/// A way to reach peers. An error is the loss of a peer, and ends the job.
pub trait Transport {
    /// The largest payload of a frame to this peer, a multiple of 64.
    fn max_payload(&self, to: Proc) -> usize;

    fn send(&mut self, to: Proc, header: &Header, payload: Payload<'_>, urgency: Urgency) -> Result<Sent>;

    /// Moves held frames out and arrived ones in, without blocking. Says whether anything moved.
    fn poll(&mut self, inbox: &mut dyn Inbox) -> Result<bool>;

    /// Whether no frame to this peer is still held.
    fn is_flushed(&self, to: Proc) -> bool;

    /// A descriptor, the same for the transport's whole life, that is readable when a poll would move something.
    /// `None` while nothing can arrive; the transport is then not polled.
    fn readiness(&self) -> Option<BorrowedFd<'_>>;

    /// All that a process of another job needs to reach `proc`, which may be this process.
    fn card(&mut self, proc: Proc) -> Result<Vec<u8>>;

    /// Learns how to reach a process of another job.
    fn introduce(&mut self, proc: Proc, name: ProcName, card: &[u8]) -> Result<()>;

    /// Both sides have agreed that they are done with each other: from now on, losing `proc` is no error.
    fn dismiss(&mut self, proc: Proc);

    /// Losing `proc` is an error until it is dismissed once more. Our own job's ranks start out depended on once.
    fn depend_on(&mut self, _proc: Proc) {}

    /// Fails if `proc` has been dismissed and is out of reach.
    fn check_on(&self, _proc: Proc) -> Result<()> {
        Ok(())
    }

    /// Tells linked jobs that this process is about to exit. True once those that it depends on have said so too,
    /// and every peer has had room for what was sent to it.
    fn take_leave(&mut self) -> bool {
        true
    }

    /// Waits until what has been sent no longer depends on this process, which may then exit.
    fn close(&mut self) {}
}

//! The frames of the protocol, and their encoding in a transport's header.
//!
//! A short message goes at once: `Eager`, then `More` until it is whole. A long one, or one for which the sender has
//! no credit, is an `Rts`. Its receiver, once matched, reads it in place and sends a `Fin`, or sends a `Cts`,
//! which the sender answers with `Data`, or writes in place and reports as `PutDone`.
//!
//! A `Loan` is an offer on credit. A receiver that has no receive for it copies it aside, so it is buffered like `Eager`.

use super::envelope::{Context, Envelope};
use crate::btl::{Header, Route};
use crate::sys::host_memory::HostAddress;

/// A send or receive in progress, as its owner numbers it.
pub type OpId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The payload is the first bytes of a message of `len`.
    Eager {
        envelope: Envelope,
        len: u32,
    },
    /// The payload continues the latest eager message.
    More,
    /// The payload is a whole message, whose sender waits for a `Fin`.
    Synchronous {
        envelope: Envelope,
        send: OpId,
    },
    /// The payload is a [`Span`]: the message, in the sender's memory.
    Rts {
        envelope: Envelope,
        send: OpId,
    },
    /// The payload is a [`Span`]: the message, in the host's memory.
    Loan {
        envelope: Envelope,
        send: OpId,
    },
    /// The payload is a [`Span`] of the receiver's memory, of which the bytes from `start` on are wanted.
    Cts {
        send: OpId,
        recv: OpId,
        start: u64,
        /// The receiver is busy copying another part, so the sender should write this one itself.
        is_in_place: bool,
    },
    Data {
        recv: OpId,
        offset: u64,
    },
    PutDone {
        recv: OpId,
        len: u64,
    },
    /// The receiver has no more need of this many of the send's bytes.
    Fin {
        send: OpId,
        len: u64,
    },
    /// The sender may send this much more eagerly.
    Credit {
        amount: u64,
    },
    /// Asks to cancel a send, which is answered only if it was still unmatched.
    Cancel {
        envelope: Envelope,
        send: OpId,
    },
    Cancelled {
        send: OpId,
    },
}

impl Frame {
    #[inline(always)]
    pub fn encode(self) -> Header {
        let plain = |kind: u64, small: u32, a: u64, b: u64| [kind | u64::from(small) << 32, a, b];
        let addressed = |kind, small, Envelope { context, source, tag }| {
            plain(kind, small, context.0, u64::from(source) | u64::from(tag as u32) << 32)
        };
        match self {
            Frame::Eager { envelope, len } => addressed(0, len, envelope),
            Frame::More => plain(1, 0, 0, 0),
            Frame::Synchronous { envelope, send } => addressed(2, send, envelope),
            Frame::Rts { envelope, send } => addressed(3, send, envelope),
            Frame::Cts { send, recv, start, is_in_place } => {
                plain(4, send, u64::from(recv) | u64::from(is_in_place) << 32, start)
            }
            Frame::Data { recv, offset } => plain(5, recv, offset, 0),
            Frame::PutDone { recv, len } => plain(6, recv, len, 0),
            Frame::Fin { send, len } => plain(7, send, len, 0),
            Frame::Credit { amount } => plain(8, 0, amount, 0),
            Frame::Cancel { envelope, send } => addressed(9, send, envelope),
            Frame::Cancelled { send } => plain(10, send, 0, 0),
            Frame::Loan { envelope, send } => addressed(11, send, envelope),
        }
    }

    /// [`decode`](Self::decode) for the one kind that must not wait for a jump table.
    #[inline(always)]
    pub fn decode_eager(header: &Header) -> Option<(Envelope, u32)> {
        match (header[0] as u32 == 0).then(|| Frame::decode(header)) {
            Some(Frame::Eager { envelope, len }) => Some((envelope, len)),
            _ => None,
        }
    }

    /// The envelope of a message whose `payload` is all of it, and the send that waits for a `Fin`, if any.
    #[inline(always)]
    pub fn decode_whole(header: &Header, payload: usize) -> Option<(Envelope, Option<OpId>)> {
        if let Some((envelope, len)) = Frame::decode_eager(header) {
            return (len as usize == payload).then_some((envelope, None));
        }
        std::hint::cold_path();
        if let Frame::Synchronous { envelope, send } = Frame::decode(header) {
            Some((envelope, Some(send)))
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn decode(&[first, a, b]: &Header) -> Frame {
        let small = (first >> 32) as u32;
        let envelope = Envelope { context: Context(a), source: b as u32, tag: (b >> 32) as i32 };
        match first as u32 {
            0 => Frame::Eager { envelope, len: small },
            1 => Frame::More,
            2 => Frame::Synchronous { envelope, send: small },
            3 => Frame::Rts { envelope, send: small },
            4 => Frame::Cts { send: small, recv: a as OpId, start: b, is_in_place: a >> 32 != 0 },
            5 => Frame::Data { recv: small, offset: a },
            6 => Frame::PutDone { recv: small, len: a },
            7 => Frame::Fin { send: small, len: a },
            8 => Frame::Credit { amount: a },
            9 => Frame::Cancel { envelope, send: small },
            10 => Frame::Cancelled { send: small },
            11 => Frame::Loan { envelope, send: small },
            kind => panic!("a peer sent a frame of unknown kind {kind}"),
        }
    }
}

/// Bytes in a peer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub place: Place,
    pub len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The bytes are not contiguous, or the peer is not a neighbour.
    OutOfReach,
    /// An address, for cross-memory attach.
    Private(u64),
    Host(HostAddress),
}

impl Place {
    pub fn private(route: Route, start: Option<*mut u8>) -> Place {
        match (route, start) {
            (Route::Shared(_), Some(start)) => Place::Private(start as u64),
            _ => Place::OutOfReach,
        }
    }
}

impl Span {
    /// An address in no region is private, and a null one is none.
    pub fn encode(self) -> [u8; 32] {
        let at = match self.place {
            Place::OutOfReach => HostAddress::default(),
            Place::Private(address) => HostAddress { within: address as usize, ..HostAddress::default() },
            Place::Host(at) => at,
        };
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&self.len.to_le_bytes());
        bytes[8..].copy_from_slice(&at.to_bytes());
        bytes
    }

    pub fn decode(payload: &[u8]) -> Span {
        let (len, at) = payload.first_chunk().zip(payload.last_chunk()).expect("a span has 32 bytes");
        let place = match HostAddress::from_bytes(at) {
            HostAddress { region: 0, within: 0, .. } => Place::OutOfReach,
            HostAddress { region: 0, within, .. } => Place::Private(within as u64),
            at => Place::Host(at),
        };
        Span { place, len: usize::from_le_bytes(*len) }
    }
}

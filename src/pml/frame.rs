//! The frames of the protocol, and their encoding in a transport's header.
//!
//! A short message goes at once: `Eager`, then `More` until it is whole. A long one, or one for which the sender has
//! no credit, is an `Offer`. Its receiver, once matched, reads it in place and sends a `Release`, or sends a `Fetch`,
//! which the sender answers with `Data`, or writes in place and reports as `Written`.

use super::envelope::{Context, Envelope};
use crate::btl::Header;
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
    /// The payload is a whole message, whose sender waits for a `Release`.
    Synchronous {
        envelope: Envelope,
        send: OpId,
    },
    /// The payload is a [`Span`]: the message, in the sender's memory.
    Offer {
        envelope: Envelope,
        send: OpId,
    },
    /// The payload is a [`Span`]: the bytes wanted, and their place in the receiver's memory.
    Fetch {
        send: OpId,
        recv: OpId,
    },
    Data {
        recv: OpId,
        offset: u64,
    },
    Written {
        recv: OpId,
        len: u64,
    },
    /// The receiver has no more need of this many of the send's bytes.
    Release {
        send: OpId,
        len: u64,
    },
    /// The sender may send this much more eagerly.
    Credit {
        amount: u64,
    },
    /// Asks to cancel a send, which is answered only if it was still unmatched.
    Withdraw {
        envelope: Envelope,
        send: OpId,
    },
    Withdrawn {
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
            Frame::Offer { envelope, send } => addressed(3, send, envelope),
            Frame::Fetch { send, recv } => plain(4, send, recv.into(), 0),
            Frame::Data { recv, offset } => plain(5, recv, offset, 0),
            Frame::Written { recv, len } => plain(6, recv, len, 0),
            Frame::Release { send, len } => plain(7, send, len, 0),
            Frame::Credit { amount } => plain(8, 0, amount, 0),
            Frame::Withdraw { envelope, send } => addressed(9, send, envelope),
            Frame::Withdrawn { send } => plain(10, send, 0, 0),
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
            3 => Frame::Offer { envelope, send: small },
            4 => Frame::Fetch { send: small, recv: a as OpId },
            5 => Frame::Data { recv: small, offset: a },
            6 => Frame::Written { recv: small, len: a },
            7 => Frame::Release { send: small, len: a },
            8 => Frame::Credit { amount: a },
            9 => Frame::Withdraw { envelope, send: small },
            10 => Frame::Withdrawn { send: small },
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

impl Span {
    /// No private address and no region's offset is 0.
    pub fn encode(self) -> [[u8; 8]; 4] {
        let [a, b, c] = match self.place {
            Place::OutOfReach => [0; 3],
            Place::Private(address) => [0, 0, address],
            Place::Host(at) => [at.region, at.region_size as u64, at.within as u64],
        };
        [self.len as u64, a, b, c].map(u64::to_le_bytes)
    }

    pub fn decode(payload: &[u8]) -> Span {
        let [len, region, size, at] = std::array::from_fn(|word| u64::from_le_bytes(payload.as_chunks().0[word]));
        let place = match (region, at) {
            (0, 0) => Place::OutOfReach,
            (0, address) => Place::Private(address),
            _ => Place::Host(HostAddress { region, region_size: size as usize, within: at as usize }),
        };
        Span { place, len: len as usize }
    }
}

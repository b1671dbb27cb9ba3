//! The frames of the protocol, and their encoding in a transport's header.
//!
//! A short message goes at once: `Eager`, then `More` until it is whole. A long one, or one for which the sender has
//! no credit, is an `Offer`. Its receiver, once matched, reads what it can itself and sends a `Fetch` for the rest,
//! which the sender answers with `Data`, or writes in place and reports as `Written`.

use super::envelope::{Context, Envelope};
use crate::btl::Header;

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
    /// The payload is a [`Span`]: the bytes wanted from `offset` on, and their place in the receiver's memory.
    Fetch {
        send: OpId,
        recv: OpId,
        offset: u64,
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
            Frame::Fetch { send, recv, offset } => plain(4, send, recv.into(), offset),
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
            4 => Frame::Fetch { send: small, recv: a as OpId, offset: b },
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

/// Bytes in a peer's memory. They have no address if they are not contiguous, or are not to be copied directly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub address: Option<u64>,
    pub len: usize,
}

impl Span {
    pub fn encode(self) -> [u8; 16] {
        (u128::from(self.address.unwrap_or(0)) << 64 | self.len as u128).to_le_bytes()
    }

    pub fn decode(payload: &[u8]) -> Span {
        let both = u128::from_le_bytes(payload.try_into().expect("a span has 16 bytes"));
        Span { address: Some((both >> 64) as u64).filter(|&address| address != 0), len: both as usize }
    }
}

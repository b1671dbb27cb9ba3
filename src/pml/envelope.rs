//! What a message is matched by, and what a receive learns about it.

use crate::process::Context;

pub const ANY_SOURCE: u32 = u32::MAX;
pub const PROC_NULL: u32 = u32::MAX - 1;
pub const ANY_TAG: i32 = -1;

/// A message's address or, with wildcards, a receive's pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    pub context: Context,
    pub source: u32,
    pub tag: i32,
}

impl Envelope {
    #[inline]
    pub fn has_wildcard(&self) -> bool {
        self.source == ANY_SOURCE || self.tag == ANY_TAG
    }

    #[inline]
    pub fn accepts(&self, message: &Envelope) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == ANY_SOURCE)
            && (self.tag == message.tag || self.tag == ANY_TAG)
    }

    pub fn any_source(self) -> Envelope {
        Envelope { source: ANY_SOURCE, ..self }
    }

    pub fn any_tag(self) -> Envelope {
        Envelope { tag: ANY_TAG, ..self }
    }

    /// The pattern for all of this context.
    pub fn any_message(self) -> Envelope {
        self.any_source().any_tag()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: u32,
    pub tag: i32,
    pub bytes: usize,
    pub cancelled: bool,
}

impl Status {
    pub const EMPTY: Status = Status { source: ANY_SOURCE, tag: ANY_TAG, bytes: 0, cancelled: false };
    pub const FROM_PROC_NULL: Status = Status { source: PROC_NULL, ..Status::EMPTY };

    #[inline]
    pub(super) fn of(envelope: Envelope, bytes: usize) -> Status {
        Status { source: envelope.source, tag: envelope.tag, bytes, cancelled: false }
    }
}

//! Messages that wait for a receive.

use super::envelope::{Context, Envelope};
use super::frame::{OpId, Place};
use super::kept::UnexpectedBuffer;
use super::queues::Queues;
use crate::group::Proc;
use slab::Slab;

pub struct Arrival {
    pub envelope: Envelope,
    pub len: usize,
    pub from: Proc,
    pub kind: Kind,
    pub bytes: UnexpectedBuffer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Eager,
    Synchronous { send: OpId },
    Rts { send: OpId, place: Place },
    Loan { send: OpId, place: Place },
}

/// A message waits in the queue of its envelope, and in its context's for receives with wildcards to search.
#[derive(Default)]
pub struct Unexpected {
    /// Those in the queues, and those that have been claimed but not yet received.
    pub arrivals: Slab<Arrival>,
    by_envelope: Queues,
    by_context: Queues,
}

impl Unexpected {
    /// Without those that have been claimed.
    #[inline]
    pub fn len(&self) -> usize {
        self.by_envelope.len()
    }

    pub fn push(&mut self, arrival: Arrival) -> u32 {
        let id = self.arrivals.insert(arrival) as u32;
        self.by_envelope.push(id, |id| self.arrivals[id as usize].envelope);
        self.by_context.push(id, |id| self.arrivals[id as usize].envelope.any_message());
        id
    }

    /// Takes a message out of matching.
    pub fn claim(&mut self, id: u32) {
        let envelope = self.envelope_of(id);
        self.by_envelope.remove(id, envelope);
        self.by_context.remove(id, envelope.any_message());
    }

    #[inline]
    fn envelope_of(&self, id: u32) -> Envelope {
        self.arrivals[id as usize].envelope
    }

    /// The messages with exactly this envelope, oldest first.
    pub fn with(&self, envelope: Envelope) -> impl Iterator<Item = u32> {
        self.by_envelope.queue(envelope, |id| self.envelope_of(id))
    }

    /// The oldest message that a pattern accepts.
    #[inline(always)]
    pub fn find(&self, Envelope { context, source, tag }: Envelope) -> Option<u32> {
        if self.len() == 0 { None } else { self.search(context, source, tag) }
    }

    #[inline(never)]
    fn search(&self, context: Context, source: u32, tag: i32) -> Option<u32> {
        let pattern = Envelope { context, source, tag };
        if !pattern.has_wildcard() {
            return self.with(pattern).next();
        }
        let mut in_context = self.by_context.queue(pattern.any_message(), |id| self.envelope_of(id).any_message());
        in_context.find(|&id| pattern.accepts(&self.envelope_of(id)))
    }
}

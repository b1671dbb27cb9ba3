//! Matching: receives that wait for a message, and messages that wait for a receive.

use super::envelope::{Context, Envelope};
use super::frame::OpId;
use super::op::{NO_OP, Op, Ops, Stage};
use super::queues::Queues;
use crate::sys::copy::SHORT;

/// Messages mostly come in the order of their receives, so receives wait in a line, and are filed only when a message
/// passes them by. Each is filed under its own pattern, wildcards and all, so a message has four queues to look at.
pub struct Posted {
    /// The ends of the line, whose receives were all posted after all that are filed. `last` counts only with a `first`.
    first: OpId,
    last: OpId,
    filed: Queues,
    filed_with_wildcards: usize,
}

impl Default for Posted {
    fn default() -> Posted {
        Posted { first: NO_OP, last: NO_OP, filed: Queues::default(), filed_with_wildcards: 0 }
    }
}

impl Posted {
    fn line<'a>(&self, ops: &'a Ops) -> impl Iterator<Item = &'a Op> {
        std::iter::successors(ops.get(self.first), |op| ops.get(op.next))
    }

    pub fn len(&self, ops: &Ops) -> usize {
        self.line(ops).count() + self.filed.len()
    }

    /// How many receives at the head of the line, up to `most`, are short and for one source.
    pub fn short_run(&self, ops: &Ops, most: usize) -> usize {
        let Some(first) = ops.get(self.first) else { return 0 };
        let is_alike = |op: &&Op| op.envelope.source == first.envelope.source && op.buffer.len() <= SHORT;
        self.line(ops).take(most).take_while(is_alike).count()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first == NO_OP && self.filed.len() == 0
    }

    /// A receive that has just been started.
    #[inline(always)]
    pub fn push(&mut self, ops: &mut Ops, recv: OpId) {
        *(if self.first == NO_OP { &mut self.first } else { &mut ops[self.last].next }) = recv;
        self.last = recv;
    }

    pub fn remove(&mut self, ops: &Ops, recv: OpId) {
        self.file_until(ops, |_| false);
        self.unfile(recv);
    }

    #[inline(always)]
    pub fn might_take(&self, message: Envelope) -> bool {
        self.first != NO_OP
            || self.filed.len() != 0 && (self.filed_with_wildcards != 0 || self.filed.queue(message).next().is_some())
    }

    /// Takes the receive that accepts a message and was posted first.
    #[inline(always)]
    pub fn take(&mut self, ops: &Ops, message: Envelope) -> Option<OpId> {
        if self.filed.len() != 0 {
            let filed = match self.filed_with_wildcards {
                0 => self.filed.queue(message).next(),
                _ => self.earliest(ops, message.context, message.source, message.tag),
            };
            if let Some(recv) = filed {
                self.unfile(recv);
                return Some(recv);
            }
        }
        if !ops.get(self.first)?.envelope.accepts(&message) {
            self.file_those_passed(ops, message.context, message.source, message.tag);
        }
        let next = ops.get(self.first)?.next;
        Some(std::mem::replace(&mut self.first, next))
    }

    /// Like other calls off the short path, it takes the envelope apart, which lets the caller keep it in registers.
    #[cold]
    #[inline(never)]
    fn file_those_passed(&mut self, ops: &Ops, context: Context, source: u32, tag: i32) {
        self.file_until(ops, |pattern| pattern.accepts(&Envelope { context, source, tag }));
    }

    #[inline(always)]
    fn file_until(&mut self, ops: &Ops, stays: impl Fn(&Envelope) -> bool) {
        while let Some(op) = ops.get(self.first).filter(|op| !stays(&op.envelope)) {
            self.filed_with_wildcards += usize::from(op.envelope.has_wildcard());
            self.filed.push(std::mem::replace(&mut self.first, op.next), op.envelope);
        }
    }

    #[inline(always)]
    fn unfile(&mut self, recv: OpId) {
        if self.filed_with_wildcards != 0 {
            self.filed_with_wildcards -= usize::from(self.filed.key(recv).has_wildcard());
        }
        self.filed.remove(recv);
    }

    #[cold]
    #[inline(never)]
    fn earliest(&self, ops: &Ops, context: Context, source: u32, tag: i32) -> Option<OpId> {
        let message = Envelope { context, source, tag };
        let patterns = [message, message.any_source(), message.any_tag(), message.any_source().any_tag()];
        let posted_at = |&recv: &OpId| if let Stage::Posted(order) = ops[recv].stage { order } else { u64::MAX };
        patterns.into_iter().filter_map(|key| self.filed.queue(key).next()).min_by_key(posted_at)
    }
}

/// A message waits in the queue of its envelope, and in its context's for receives with wildcards to search.
#[derive(Default)]
pub struct Unexpected {
    by_envelope: Queues,
    by_context: Queues,
}

impl Unexpected {
    #[inline]
    pub fn len(&self) -> usize {
        self.by_envelope.len()
    }

    pub fn push(&mut self, message: u32, envelope: Envelope) {
        self.by_envelope.push(message, envelope);
        self.by_context.push(message, envelope.any_source().any_tag());
    }

    pub fn remove(&mut self, message: u32) {
        self.by_envelope.remove(message);
        self.by_context.remove(message);
    }

    /// The messages with exactly this envelope, oldest first.
    pub fn with(&self, envelope: Envelope) -> impl Iterator<Item = u32> {
        self.by_envelope.queue(envelope)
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
        let mut in_context = self.by_context.queue(pattern.any_source().any_tag());
        in_context.find(|&message| pattern.accepts(&self.by_envelope.key(message)))
    }
}

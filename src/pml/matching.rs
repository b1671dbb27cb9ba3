//! Matching: receives that wait for a message, and messages that wait for a receive.

use super::envelope::{Context, Envelope};
use super::frame::OpId;
use super::queues::Queues;
use std::collections::VecDeque;

/// Messages mostly come in the order of their receives, so receives wait in a line, and are filed only when a message
/// passes them by. Each is filed under its own pattern, wildcards and all, so a message has four queues to look at.
#[derive(Default)]
pub struct Posted {
    /// All were posted after all that are filed.
    line: VecDeque<(Envelope, OpId)>,
    filed: Queues,
    filed_with_wildcards: usize,
}

impl Posted {
    pub fn len(&self) -> usize {
        self.line.len() + self.filed.len()
    }

    #[inline(always)]
    pub fn push(&mut self, recv: OpId, pattern: Envelope) {
        self.line.push_back((pattern, recv));
    }

    pub fn remove(&mut self, recv: OpId) {
        self.file_until(|_| false);
        self.unfile(recv);
    }

    #[inline(always)]
    pub fn might_take(&self, message: Envelope) -> bool {
        !self.line.is_empty()
            || self.filed.len() != 0 && (self.filed_with_wildcards != 0 || self.filed.queue(message).next().is_some())
    }

    /// Takes the receive that accepts a message and was posted first, going by `posted_at`.
    #[inline(always)]
    pub fn take(&mut self, message: Envelope, posted_at: impl Fn(OpId) -> u64) -> Option<OpId> {
        let filed = match self.filed_with_wildcards {
            0 => self.filed.queue(message).next(),
            _ => self.earliest(message.context, message.source, message.tag, posted_at),
        };
        if let Some(recv) = filed {
            self.unfile(recv);
            return Some(recv);
        }
        if !self.line.front()?.0.accepts(&message) {
            self.file_those_passed(message.context, message.source, message.tag);
        }
        self.line.pop_front().map(|(_, recv)| recv)
    }

    /// Like other calls off the short path, it takes the envelope apart, which lets the caller keep it in registers.
    #[inline(never)]
    fn file_those_passed(&mut self, context: Context, source: u32, tag: i32) {
        self.file_until(|pattern| pattern.accepts(&Envelope { context, source, tag }));
    }

    #[inline(always)]
    fn file_until(&mut self, stays: impl Fn(&Envelope) -> bool) {
        while let Some((pattern, recv)) = self.line.pop_front_if(|(pattern, _)| !stays(pattern)) {
            self.filed_with_wildcards += usize::from(pattern.has_wildcard());
            self.filed.push(recv, pattern);
        }
    }

    #[inline(always)]
    fn unfile(&mut self, recv: OpId) {
        if self.filed_with_wildcards != 0 {
            self.filed_with_wildcards -= usize::from(self.filed.key(recv).has_wildcard());
        }
        self.filed.remove(recv);
    }

    #[inline(never)]
    fn earliest(&self, context: Context, source: u32, tag: i32, posted_at: impl Fn(OpId) -> u64) -> Option<OpId> {
        let message = Envelope { context, source, tag };
        let patterns = [message, message.any_source(), message.any_tag(), message.any_source().any_tag()];
        patterns.into_iter().filter_map(|key| self.filed.queue(key).next()).min_by_key(|&id| posted_at(id))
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

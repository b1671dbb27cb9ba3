//! Receives that wait for a message.

use super::queues::{Queues, place_of};
use crate::pml::Envelope;
use crate::pml::frame::OpId;
use crate::pml::op::{NO_OP, Op, Ops};
use crate::process::Context;

/// Messages mostly come in the order of their receives, so receives wait in a list, and are filed in a hash table only
/// when a message passes them by. Each is filed under its own pattern, so a message has four queues to look at.
pub struct Posted {
    /// The ends of the list, whose receives were all posted after all that are filed. `last` counts only with a `first`.
    first: OpId,
    last: OpId,
    filed: Queues,
    filed_with_wildcards: usize,
    /// For each filed receive, its place in the order of filing, which is that of posting.
    seniority: Vec<u64>,
    ever_filed: u64,
}

impl Default for Posted {
    fn default() -> Posted {
        let (filed, filed_with_wildcards, seniority, ever_filed) = Default::default();
        Posted { first: NO_OP, last: NO_OP, filed, filed_with_wildcards, seniority, ever_filed }
    }
}

impl Posted {
    pub fn len(&self, ops: &Ops) -> usize {
        std::iter::successors(ops.get(self.first), |op| ops.get(op.next)).count() + self.filed.len()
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
        self.unfile(ops, recv);
    }

    /// Always, with any receive that has a wildcard. The log of matches counts on that.
    #[inline(always)]
    pub fn might_take(&self, ops: &Ops, message: Envelope) -> bool {
        let might = |first: &Op| first.next != NO_OP || first.envelope.has_wildcard() || first.envelope == message;
        ops.get(self.first).is_some_and(might)
            || self.filed.len() != 0 && (self.filed_with_wildcards != 0 || self.oldest_filed(ops, message).is_some())
    }

    /// Takes the receive that accepts a message and was posted first.
    #[inline(always)]
    pub fn take(&mut self, ops: &Ops, message: Envelope) -> Option<OpId> {
        if self.filed.len() != 0 {
            let filed = match self.filed_with_wildcards {
                0 => self.filed.pop(message, |recv| ops[recv].envelope),
                _ => self.take_earliest(ops, message.context, message.source, message.tag),
            };
            if filed.is_some() {
                return filed;
            }
        }
        let mut first = ops.get(self.first)?;
        if !first.envelope.accepts(&message) {
            self.file_those_passed(ops, message.context, message.source, message.tag);
            first = ops.get(self.first)?;
        }
        Some(std::mem::replace(&mut self.first, first.next))
    }

    /// Like other calls off the fast path, it takes the envelope apart, which lets the caller keep it in registers.
    #[cold]
    #[inline(never)]
    fn file_those_passed(&mut self, ops: &Ops, context: Context, source: u32, tag: i32) {
        self.file_until(ops, |pattern| pattern.accepts(&Envelope { context, source, tag }));
    }

    #[inline(always)]
    fn file_until(&mut self, ops: &Ops, stays: impl Fn(&Envelope) -> bool) {
        while let Some(op) = ops.get(self.first).filter(|op| !stays(&op.envelope)) {
            let recv = std::mem::replace(&mut self.first, op.next);
            self.filed_with_wildcards += usize::from(op.envelope.has_wildcard());
            self.filed.push(recv, |recv| ops[recv].envelope);
            self.ever_filed += 1;
            *place_of(&mut self.seniority, recv) = self.ever_filed;
        }
    }

    #[inline(always)]
    fn oldest_filed(&self, ops: &Ops, pattern: Envelope) -> Option<OpId> {
        self.filed.queue(pattern, |recv| ops[recv].envelope).next()
    }

    fn unfile(&mut self, ops: &Ops, recv: OpId) {
        let pattern = ops[recv].envelope;
        self.filed_with_wildcards -= usize::from(pattern.has_wildcard());
        self.filed.remove(recv, pattern);
    }

    #[cold]
    #[inline(never)]
    fn take_earliest(&mut self, ops: &Ops, context: Context, source: u32, tag: i32) -> Option<OpId> {
        let message = Envelope { context, source, tag };
        let patterns = [message, message.any_source(), message.any_tag(), message.any_message()];
        let oldest = patterns.into_iter().filter_map(|pattern| self.oldest_filed(ops, pattern));
        oldest.min_by_key(|&recv| self.seniority[recv as usize]).inspect(|&recv| self.unfile(ops, recv))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::datatype::Buffer;
    use crate::pml::op::State;

    #[test]
    fn a_lone_receive_keeps_only_its_own_message_off_the_fast_path_unless_it_has_a_wildcard() {
        let message = Envelope { context: Context(2), source: 1, tag: 7 };
        let elsewhere = Envelope { context: Context(4), ..message };
        let might_take = |pattern| {
            let (mut posted, mut ops) = (Posted::default(), Ops::new());
            let recv = ops.start(Buffer::empty(), pattern, State::Posted);
            posted.push(&mut ops, recv);
            posted.might_take(&ops, message)
        };
        assert_eq!([message, elsewhere, elsewhere.any_message()].map(might_take), [true, false, true]);
    }
}

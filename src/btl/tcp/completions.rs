//! The frames that wait in an outbox, each of which completes when the kernel has its last byte.

use crate::btl::{Inbox, Token};
use std::collections::VecDeque;

#[derive(Default)]
pub struct Completions {
    /// Each frame's token, and `queued` as of its end.
    pending: VecDeque<(Token, u64)>,
    /// The bytes of all the frames that have had to wait.
    queued: u64,
}

impl Completions {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// For a frame that has added `len` bytes to the outbox.
    pub fn push(&mut self, token: Token, len: usize) {
        self.queued += len as u64;
        self.pending.push_back((token, self.queued));
    }

    /// Completes all but the frames in the last `unwritten` bytes. Says whether there were any.
    pub fn report(&mut self, unwritten: usize, inbox: &mut dyn Inbox) -> bool {
        let (written, before) = (self.queued.saturating_sub(unwritten as u64), self.pending.len());
        while let Some((token, _)) = self.pending.pop_front_if(|(_, end)| *end <= written) {
            inbox.complete(token, Ok(()));
        }
        self.pending.len() < before
    }
}

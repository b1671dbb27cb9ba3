//! Writes the standard input that the head forwards to this host's ranks that read it.

use crate::readiness::Interests;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::fd::AsFd;

/// How far one rank may be behind another when all read. A rank that never reads holds up the rest past this.
const SHARED_BACKLOG: usize = 16 << 20;

#[derive(Default)]
pub struct Feed {
    /// Each rank's pipe, and how much of `pending` it has had.
    readers: Vec<(File, usize)>,
    pending: Vec<u8>,
    is_shared: bool,
    has_asked: bool,
    has_ended: bool,
}

impl Feed {
    /// `is_shared` says that all ranks of the job read, perhaps on other hosts too.
    pub fn add_reader(&mut self, pipe: File, is_shared: bool) {
        self.readers.push((pipe, 0));
        self.is_shared = is_shared;
    }

    /// Nothing means the end.
    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend(bytes);
        (self.has_asked, self.has_ended) = (false, bytes.is_empty());
    }

    pub fn watch<'a>(&'a self, interests: &mut Interests<'a>) {
        let behind = self.readers.iter().filter(|(_, written)| *written < self.pending.len());
        behind.for_each(|(pipe, _)| interests.write(pipe.as_fd()));
    }

    /// Writes what the ranks take now, and says whether to ask for the next piece.
    pub fn write(&mut self) -> bool {
        self.readers.retain_mut(|(pipe, written)| {
            match pipe.write(&self.pending[*written..]) {
                Ok(count) => *written += count,
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {}
                Err(_) => return false,
            }
            !self.has_ended || *written < self.pending.len()
        });
        let done = self.readers.iter().map(|&(_, written)| written).min().unwrap_or(self.pending.len());
        self.pending.drain(..done);
        self.readers.iter_mut().for_each(|(_, written)| *written -= done);
        let has_room = match self.is_shared {
            true => self.pending.len() < SHARED_BACKLOG,
            false => self.pending.is_empty() && !self.readers.is_empty(),
        };
        has_room && !self.has_ended && !std::mem::replace(&mut self.has_asked, true)
    }
}

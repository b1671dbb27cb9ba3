//! Our standard input, where a rank cannot simply inherit it: on another host, for several ranks, or from a terminal,
//! which serves only the process group in the foreground.

use crate::readiness::{Interests, Ready};
use nix::errno::Errno;
use nix::unistd::{getpgrp, read, tcgetpgrp};
use std::io::Stdin;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// Nothing tells a running process that it has been brought to the foreground.
const FOREGROUND_CHECK: Duration = Duration::from_millis(250);

pub struct Forwarder {
    stdin: Stdin,
    pub is_wanted: bool,
}

impl Forwarder {
    pub fn new() -> Forwarder {
        Forwarder { stdin: std::io::stdin(), is_wanted: false }
    }

    /// Gives the time at which to ask again.
    pub fn watch<'a>(&'a self, interests: &mut Interests<'a>) -> Option<Instant> {
        if !self.is_wanted {
            return None;
        }
        // Reading from the background would stop the job.
        if tcgetpgrp(&self.stdin).is_ok_and(|foreground| foreground != getpgrp()) {
            return Some(Instant::now() + FOREGROUND_CHECK);
        }
        interests.read(self.stdin.as_fd());
        None
    }

    /// The next piece, which is empty at the end.
    pub fn read(&mut self, ready: &Ready) -> Option<Vec<u8>> {
        if !ready.has(self.stdin.as_fd()) {
            return None;
        }
        let mut piece = vec![0; 64 << 10];
        match read(&self.stdin, &mut piece) {
            Err(Errno::EINTR | Errno::EAGAIN) => return None,
            outcome => piece.truncate(outcome.unwrap_or(0)),
        }
        self.is_wanted = false;
        Some(piece)
    }
}

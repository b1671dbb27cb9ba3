//! Who this process is on the network, and what the user has asked of it.

use super::handshake::{Build, Key};
use crate::group::ProcName;
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Identity {
    pub name: ProcName,
    pub job_size: u32,
    pub secret: [u8; 32],
    pub build: Build,
    /// How long a host may stay silent before it counts as gone.
    pub timeout: Duration,
}

impl Identity {
    /// The key that `caller` must hold to call this process; none if there can be no such caller.
    pub fn key_for(&self, caller: ProcName) -> Option<Key> {
        if caller.job != self.name.job {
            return Some(Key::for_guests(&self.secret, self.name.rank));
        }
        (caller.rank < self.job_size && caller != self.name).then(|| Key::for_members(&self.secret, self.name.rank))
    }

    pub fn describe(&self, other: ProcName) -> String {
        if other.job == self.name.job {
            format!("rank {}", other.rank)
        } else {
            format!("rank {} of a connected job ({:x})", other.rank, other.job)
        }
    }
}

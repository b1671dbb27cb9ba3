//! Access to a peer's buffer without its help: cross-memory attach within a host, or a network's RDMA.

use super::{Sent, Token};
use crate::error::Result;
use crate::group::Proc;
use std::any::Any;

/// What a peer needs to reach a registered buffer. It is never all zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteKey(pub [u64; 3]);

/// What a peer may do with a registered buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Read,
    Write,
}

pub struct Registration {
    pub key: RemoteKey,
    /// Dropping it ends the registration, which must happen before the program has its buffer back.
    pub guard: Option<Box<dyn Any>>,
}

/// The fastest way for a message, if both ranks are there to take part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Preference {
    Fragments,
    Get,
    /// A CPU does the copying, so the sender had better put a part while the receiver gets the rest.
    GetAndPut,
}

/// `len` bytes at `local`, and as many at `offset` in a peer's buffer.
#[derive(Clone, Copy)]
pub struct RdmaAccess {
    pub peer: Proc,
    pub key: RemoteKey,
    pub offset: usize,
    pub local: *mut u8,
    pub len: usize,
}

/// An access that fails, at once or when it completes, is not fatal: its bytes are then sent in fragments.
pub trait Rdma {
    /// `None` if `peer` cannot be given access.
    fn register(&mut self, peer: Proc, start: *mut u8, len: usize, permission: Permission) -> Option<Registration>;

    /// For `len` bytes of the sender's buffer.
    fn preference(&mut self, peer: Proc, key: RemoteKey, len: usize) -> Preference;

    /// Whether a message within the eager limit does better by rendezvous, provided that its receive is about to come.
    fn prefers_rendezvous(&mut self, _peer: Proc, _start: *mut u8, _len: usize) -> bool {
        false
    }

    /// # Safety
    /// Both ranges must be valid until the access completes, and the local one writable.
    unsafe fn get(&mut self, access: RdmaAccess, token: Token) -> Result<Sent>;

    /// When it completes, the bytes are in the peer's buffer.
    ///
    /// # Safety
    /// Both ranges must be valid until then, and the remote one writable.
    unsafe fn put(&mut self, access: RdmaAccess, token: Token) -> Result<Sent>;
}

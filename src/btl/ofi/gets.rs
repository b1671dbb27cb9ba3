//! Long messages: the sender registers its buffer, and the receiver reads it by RDMA. No peer is ever let write.

use super::bindings::{FI_READ, FI_REMOTE_READ};
use super::endpoint::{Endpoint, Local};
use super::fabric::Fabric;
use super::memory::{Pinned, Slots};
use crate::btl::{Inbox, Permission, Preference, Rdma, RdmaAccess, Registration, RemoteKey, Sent, Token};
use crate::ensure;
use crate::error::Result;
use crate::group::Proc;
use crate::tuning::OFI_EAGER_LIMIT;
use slab::Slab;

pub const MOST_GETS: usize = 64;
/// Of one read. Some providers state no limit, but count in 32 bits.
const LONGEST_READ: usize = 1 << 30;

pub struct Gets {
    pub contexts: Slots,
    /// By their contexts.
    active: Slab<Get>,
    /// Those whose next read the provider has yet to take.
    waiting: Vec<usize>,
}

struct Get {
    /// What is left of it.
    access: RdmaAccess,
    handle: u64,
    token: Token,
    pinned: Option<Pinned>,
}

impl Gets {
    pub fn new(endpoint: &Endpoint) -> Result<Gets> {
        Ok(Gets { contexts: Slots::new(endpoint, MOST_GETS, 0)?, active: Slab::new(), waiting: Vec::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.active.is_empty()
    }
}

impl Fabric {
    fn next_read_len(&self, slot: usize) -> usize {
        self.gets.active[slot].access.len.min(self.endpoint.limits.max_message).min(LONGEST_READ)
    }

    /// A get that fails to start is forgotten.
    fn start_read(&mut self, slot: usize) -> Result<()> {
        let Get { access, handle, pinned, .. } = &self.gets.active[slot];
        let (RemoteKey([key, base, _]), region) = (access.key, pinned.as_ref().map(|pinned| &pinned.region));
        let to = Local { start: access.local, len: self.next_read_len(slot), region, ..self.gets.contexts.get(slot) };
        // SAFETY: the caller of `get` vouches for the buffer, and the slot is left alone until its completion.
        let is_taken = unsafe { self.endpoint.read(*handle, base + access.offset as u64, key, to) };
        let peer = access.peer;
        let is_taken = is_taken.and_then(|is_taken| {
            ensure!(!self.peer(peer).is_overdue(is_taken), Other, "the provider keeps refusing the read");
            Ok(is_taken)
        });
        let is_taken = is_taken.inspect_err(|_| drop(self.gets.active.remove(slot)))?;
        self.gets.waiting.extend((!is_taken).then_some(slot));
        Ok(())
    }

    /// Says whether any has ended.
    pub(super) fn advance_gets(&mut self, inbox: &mut dyn Inbox) -> bool {
        let before = self.gets.active.len();
        for slot in std::mem::take(&mut self.gets.waiting) {
            let token = self.gets.active[slot].token;
            self.start_read(slot).unwrap_or_else(|cause| inbox.complete(token, Err(cause)));
        }
        self.gets.active.len() < before
    }

    pub(super) fn complete_read(&mut self, slot: usize, result: Result<()>, inbox: &mut dyn Inbox) {
        let len = self.next_read_len(slot);
        let access = &mut self.gets.active[slot].access;
        match result {
            Ok(()) if len < access.len => {
                *access = RdmaAccess {
                    offset: access.offset + len,
                    local: access.local.wrapping_add(len),
                    len: access.len - len,
                    ..*access
                };
                self.gets.waiting.push(slot);
            }
            Ok(()) => inbox.complete(self.gets.active.remove(slot).token, Ok(())),
            // A failed read breaks the connection, and frames may be lost with it.
            Err(cause) => {
                let peer = self.gets.active.remove(slot).access.peer;
                self.lose(peer, cause);
            }
        }
    }
}

impl Rdma for Fabric {
    fn register(&mut self, peer: Proc, start: *mut u8, len: usize, permission: Permission) -> Option<Registration> {
        if !self.reaches(peer) || permission == Permission::Write || len <= OFI_EAGER_LIMIT {
            return None;
        }
        let pinned = self.budget.pin(&self.endpoint, start, len, FI_REMOTE_READ).ok()?;
        let base = if self.endpoint.limits.uses_addresses { start.addr() as u64 } else { 0 };
        Some(Registration { key: RemoteKey([pinned.region.key(), base, 1]), guard: Some(Box::new(pinned)) })
    }

    fn preference(&mut self, _peer: Proc, _key: RemoteKey, _len: usize) -> Preference {
        Preference::Get
    }

    unsafe fn get(&mut self, access: RdmaAccess, token: Token) -> Result<Sent> {
        if self.gets.active.len() == MOST_GETS {
            return Ok(Sent::NoRoom);
        }
        let pin = || self.budget.pin(&self.endpoint, access.local, access.len, FI_READ);
        let pinned = self.endpoint.limits.registers_local_memory.then(pin).transpose()?;
        let handle = self.handle_of(access.peer)?;
        let slot = self.gets.active.insert(Get { access, handle, token, pinned });
        self.start_read(slot).map(|()| Sent::Pending)
    }

    unsafe fn put(&mut self, _access: RdmaAccess, _token: Token) -> Result<Sent> {
        unreachable!("no peer gives out a key for writing")
    }
}

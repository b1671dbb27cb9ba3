//! One copy between two ranks' buffers: by cross-memory attach, or by the CPU where the buffer is in shared memory.

use super::{LocalPeer, Sm};
use crate::btl::{Permission, Preference, Rdma, RdmaAccess, Registration, RemoteKey, Sent, Token};
use crate::ensure;
use crate::error::Result;
use crate::group::Proc;
use crate::memory::HostAddress;
use crate::sys::{copy, cross_memory};
use crate::tuning::{self, EAGER_LIMIT, LONGEST_ALWAYS_COPIED};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

impl Sm {
    pub(super) fn publish_pid(&self) {
        let token: &u64 = &self.token;
        self.mailbox.token.store(*token, Relaxed);
        self.mailbox.token_address.store(std::ptr::from_ref(token) as u64, Relaxed);
        self.mailbox.pid.store(std::process::id() as i32, Release);
    }

    /// The peer's process id, if cross-memory attach reaches it. Containers and security modules often deny that.
    pub fn attachable_pid(&mut self, of: LocalPeer) -> Option<i32> {
        let mailbox = &self.layout.mailboxes[of.index()];
        // Acquire pairs with the Release in `publish_pid`.
        let pid = Some(mailbox.pid.load(Acquire)).filter(|&pid| pid != 0)?;
        let is_attachable = self.peers[of.index()].is_attachable.get_or_insert_with(|| {
            let mut token = [0; 8];
            // SAFETY: `token` has room for what is read.
            let read = unsafe { cross_memory::read(pid, mailbox.token_address.load(Relaxed), token.as_mut_ptr(), 8) };
            read && u64::from_ne_bytes(token) == mailbox.token.load(Relaxed)
        });
        is_attachable.then_some(pid)
    }

    /// Runs `by_cpu` on the remote bytes if they can be had here, and otherwise `by_kernel` on their owner and address.
    fn copy(
        &mut self,
        access: RdmaAccess,
        by_cpu: impl Fn(*mut u8),
        by_kernel: impl Fn(i32, u64) -> bool,
    ) -> Result<Sent> {
        let RemoteKey([region, region_size, within]) = access.key;
        let (peer, within) =
            (self.local_peer(access.peer).expect("it is on this host"), within as usize + access.offset);
        if peer == self.me && region == 0 {
            by_cpu(std::ptr::with_exposed_provenance_mut(within));
        } else if region != 0 {
            let view = self.memory.view(HostAddress { region, region_size: region_size as usize, within })?;
            by_cpu(view.start().wrapping_add(within));
        } else {
            let is_copied = self.attachable_pid(peer).is_some_and(|pid| by_kernel(pid, within as u64));
            ensure!(is_copied, Other, "cross-memory attach has failed");
        }
        Ok(Sent::Done)
    }
}

/// A key is a [`HostAddress`], or in no region an address of the owner's.
impl Rdma for Sm {
    fn register(&mut self, _: Proc, start: *mut u8, len: usize, _: Permission) -> Option<Registration> {
        let private = HostAddress { within: start.expose_provenance(), ..HostAddress::default() };
        let HostAddress { region, region_size, within } = self.memory.locate(start, len).unwrap_or(private);
        Some(Registration { key: RemoteKey([region, region_size as u64, within as u64]), guard: None })
    }

    fn preference(&mut self, peer: Proc, RemoteKey([region, ..]): RemoteKey, len: usize) -> Preference {
        let (peer, tuning) = (self.local_peer(peer).expect("it is on this host"), tuning::chosen());
        let cached = (tuning.shared_cache / self.procs.len().pow(2)).min(EAGER_LIMIT.end);
        match self.process.is_oversubscribed() {
            _ if len <= LONGEST_ALWAYS_COPIED => Preference::Fragments,
            _ if region != 0 || peer == self.me => Preference::Get,
            // No idle core would make a second copy for free.
            true if len > cached && self.attachable_pid(peer).is_some() => Preference::Get,
            false if tuning.single_copy.contains(&len) && self.attachable_pid(peer).is_some() => Preference::GetAndPut,
            _ => Preference::Fragments,
        }
    }

    fn prefers_rendezvous(&mut self, peer: Proc, start: *mut u8, len: usize) -> bool {
        let key = self.register(peer, start, len, Permission::Read).map(|registration| registration.key);
        key.is_some_and(|key| self.preference(peer, key, len) != Preference::Fragments)
    }

    unsafe fn get(&mut self, access @ RdmaAccess { local, len, .. }: RdmaAccess, _: Token) -> Result<Sent> {
        // SAFETY: passed on from the caller.
        unsafe {
            self.copy(access, |from| copy::bytes(from, local, len), |pid, at| cross_memory::read(pid, at, local, len))
        }
    }

    unsafe fn put(&mut self, access @ RdmaAccess { local, len, .. }: RdmaAccess, _: Token) -> Result<Sent> {
        // SAFETY: passed on from the caller.
        unsafe {
            self.copy(access, |to| copy::bytes(local, to, len), |pid, at| cross_memory::write(pid, at, local, len))
        }
    }
}

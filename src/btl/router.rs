//! Picks the transport for each peer.

use super::sm::{LocalPeer, Sm};
use super::tally::{Counting, Tally};
use super::{Header, Inbox, Payload, Sent, Transport, Urgency};
use crate::error::Result;
use crate::group::Proc;
use crate::sys::host_memory::{HostAddress, Region};
use crate::sys::{copy, cross_memory};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Shared(LocalPeer),
    Network(Proc),
}

/// Shared memory is a concrete type, so that a small send compiles down to its stores.
pub struct Router {
    pub sm: Option<Sm>,
    pub network: Box<dyn Transport>,
    pub frames: Tally,
    me: Proc,
    prefer_network: bool,
    network_is_open: bool,
}

impl Router {
    /// With `prefer_network`, shared memory carries only what a process sends to itself.
    pub fn new(me: Proc, sm: Option<Sm>, network: Box<dyn Transport>, prefer_network: bool) -> Router {
        let network_is_open = sm.is_none() || network.readiness().is_some();
        Router { sm, network, frames: Tally::default(), me, prefer_network, network_is_open }
    }

    pub fn route(&self, to: Proc) -> Route {
        let neighbour = self.sm.as_ref().and_then(|sm| sm.neighbour(to));
        neighbour.filter(|_| to == self.me || !self.prefer_network).map_or(Route::Network(to), Route::Shared)
    }

    /// The network transport is about to be used for another job, and must be polled from now on.
    pub fn open_network(&mut self) -> &mut dyn Transport {
        self.network_is_open = true;
        &mut *self.network
    }

    #[inline]
    pub fn network_is_open(&self) -> bool {
        self.network_is_open
    }

    pub fn max_payload(&self, route: Route) -> usize {
        match (route, &self.sm) {
            (Route::Network(to), _) => self.network.max_payload(to),
            (Route::Shared(_), sm) => sm.as_ref().map_or(0, Sm::max_payload),
        }
    }

    #[inline]
    pub fn send(&mut self, route: Route, header: &Header, payload: Payload<'_>, urgency: Urgency) -> Result<Sent> {
        match route {
            Route::Network(to) => {
                let sent = self.network.send(to, header, payload, urgency)?;
                self.frames.of(to).sent += u64::from(sent != Sent::NoRoom);
                Ok(sent)
            }
            Route::Shared(to) if self.sm.as_mut().is_some_and(|sm| sm.send(to, header, payload)) => Ok(Sent::Done),
            Route::Shared(_) => Ok(Sent::NoRoom),
        }
    }

    #[inline]
    pub fn poll(&mut self, inbox: &mut impl Inbox, has_backlog: bool) -> Result<bool> {
        let arrived = self.sm.as_mut().is_some_and(|sm| sm.poll(has_backlog, inbox));
        Ok(arrived | (self.network_is_open && self.network.poll(&mut Counting(inbox, &mut self.frames))?))
    }

    /// Whether a peer can be expected to act on a frame at once.
    pub fn is_attentive(&self, route: Route) -> bool {
        match (route, &self.sm) {
            (Route::Shared(peer), Some(sm)) => sm.presence(peer).is_attentive(),
            _ => true,
        }
    }

    /// Has a neighbour wake this process when it has made room. The network's readiness tells of that by itself.
    pub fn await_room(&self, at: Proc) {
        if let (Route::Shared(neighbour), Some(sm)) = (self.route(at), &self.sm) {
            sm.await_room(neighbour);
        }
    }

    pub fn ranks_on_host(&self) -> usize {
        self.sm.as_ref().map_or(1, Sm::ranks)
    }

    pub fn is_me(&self, proc: Proc) -> bool {
        proc == self.me
    }

    /// Whether this process is waiting in the library.
    pub fn is_waiting(&self) -> bool {
        self.is_attentive(self.route(self.me))
    }

    pub fn is_far(&self, route: Route) -> bool {
        matches!((route, &self.sm), (Route::Shared(neighbour), Some(sm)) if sm.is_far(neighbour))
    }

    /// A region of the host's memory, if it can be mapped.
    pub fn view(&self, at: HostAddress) -> Option<Rc<Region>> {
        self.sm.as_ref()?.memory.view(at).ok()
    }

    /// A peer's memory, if it can be copied to and from without that peer's help.
    pub fn memory_of(&mut self, proc: Proc) -> Option<PeerMemory> {
        match self.route(proc) {
            Route::Shared(_) if proc == self.me => Some(PeerMemory::Own),
            Route::Shared(neighbour) => self.sm.as_mut()?.reachable_pid(neighbour).map(PeerMemory::Attached),
            Route::Network(_) => None,
        }
    }
}

/// A copy can still fail, as on device memory. It then says false, and the caller sends frames instead.
#[derive(Clone, Copy)]
pub enum PeerMemory {
    Own,
    Attached(i32),
}

impl PeerMemory {
    /// # Safety
    /// The peer must have offered `len` bytes at `remote`, and `local` must have room for them.
    pub unsafe fn read(self, remote: u64, local: *mut u8, len: usize) -> bool {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                PeerMemory::Own => copy::local(remote as *const u8, local, len),
                PeerMemory::Attached(pid) => return cross_memory::read(pid, remote, local, len),
            }
        }
        true
    }

    /// # Safety
    /// The peer must have offered room for `len` bytes at `remote`, and `local` must hold them.
    pub unsafe fn write(self, remote: u64, local: *const u8, len: usize) -> bool {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                PeerMemory::Own => copy::local(local, remote as *mut u8, len),
                PeerMemory::Attached(pid) => return cross_memory::write(pid, remote, local, len),
            }
        }
        true
    }
}

//! Joins the protocol to the transports, and moves both on a step at a time.

use super::counters::Counters;
use super::frame::OpId;
use super::op::{NO_OP, Op, Stage};
use super::protocol::Protocol;
use super::send_queue::SendQueue;
use super::tuning;
use crate::btl::sm::LocalPeer;
use crate::btl::{Route, Router, Urgency};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::group::Proc;
use crate::settings;
use crate::sys::host_memory::HostAddress;
use crate::sys::huge_pages::HugePages;

pub struct Endpoint {
    pub router: Router,
    pub protocol: Protocol,
    pub counters: Counters,
    pub is_crowded: bool,
    pub huge_pages: HugePages,
    /// The operation that made or got the latest offer. Its place may have been used again since.
    pub(super) latest_offer: OpId,
    /// The same for the latest that was made.
    pub(super) own_offer: OpId,
    pub(super) frames_since_poll: u32,
    /// When it wraps a receive takes the long way, so that a run of short ones cannot starve everything else.
    pub(super) fast_paths: u8,
}

impl Endpoint {
    pub fn new(router: Router, protocol: Protocol, is_crowded: bool) -> Endpoint {
        Endpoint {
            router,
            protocol,
            counters: Counters::default(),
            is_crowded,
            huge_pages: HugePages::new(settings::get().huge_pages),
            latest_offer: NO_OP,
            own_offer: NO_OP,
            frames_since_poll: 0,
            fast_paths: 0,
        }
    }

    #[inline(always)]
    pub fn neighbour(&mut self, proc: Proc) -> Option<LocalPeer> {
        if let Route::Shared(neighbour) = self.route(proc) { Some(neighbour) } else { None }
    }

    #[inline(always)]
    pub fn route(&mut self, to: Proc) -> Route {
        *self.protocol.peers.get(to).route.get_or_insert_with(|| self.router.route(to))
    }

    /// Whether a peer may be about to choose who copies a long message.
    #[inline]
    pub fn has_offer_in_hand(&self) -> bool {
        let is_moving = |op: &Op| matches!(op.stage, Stage::Unmatched | Stage::Moving) && op.len > tuning::SHARED_FRAME;
        self.protocol.ops.get(self.latest_offer).is_some_and(is_moving)
    }

    pub(super) fn locate(&self, route: Route, buffer: &Buffer) -> Option<HostAddress> {
        let (Route::Shared(_), true) = (route, buffer.len() > tuning::COLLECTIVE_IN_PLACE) else { return None };
        self.router.sm.as_ref()?.memory.locate(buffer.contiguous()?, buffer.len())
    }

    /// Takes in what has arrived and sends what has room. Says whether anything moved.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        (self.frames_since_poll, self.protocol.is_sated) = (0, false);
        if !self.protocol.loans.is_empty() {
            self.settle_loans();
        }
        let has_backlog = !self.protocol.peers.busy.is_empty();
        let arrived = self.router.poll(&mut self.protocol, has_backlog)?;
        Ok(self.reply()? | arrived)
    }

    /// Acts on whatever the receiving half has queued.
    #[inline]
    pub fn reply(&mut self) -> Result<bool> {
        if self.protocol.peers.busy.is_empty() && self.protocol.matched.is_empty() {
            return Ok(false);
        }
        self.work_off()
    }

    fn work_off(&mut self) -> Result<bool> {
        let moved = !self.protocol.matched.is_empty();
        for _ in 0..self.protocol.matched.len() {
            let Some(offer) = self.protocol.matched.pop_front() else { break };
            self.answer(offer)?;
        }
        Ok(self.flush_all()? | moved)
    }

    pub fn flush_all(&mut self) -> Result<bool> {
        let indices = (0..self.protocol.peers.busy.len()).rev();
        indices.into_iter().try_fold(false, |moved, index| Ok(self.flush(index, Urgency::Now)? | moved))
    }

    /// Sends what waits for one of the busy peers, which stops being one if that is all.
    pub(super) fn flush(&mut self, index: usize, urgency: Urgency) -> Result<bool> {
        let to = self.protocol.peers.busy[index];
        let route = self.route(to);
        let Protocol { peers, ops, .. } = &mut self.protocol;
        let (router, counters) = (&mut self.router, &mut self.counters);
        let mut send_queue = SendQueue { to, route, urgency, peer: peers.get(to), ops, router, counters, moved: false };
        let is_empty = send_queue.drain()?;
        let moved = send_queue.moved;
        if is_empty {
            peers.get(to).is_busy = false;
            peers.busy.swap_remove(index);
        }
        Ok(moved)
    }
}

//! Joins the protocol to the transports: passes short messages at once, and moves all else on a step.

use super::counters::Counters;
use super::envelope::{Envelope, Status};
use super::frame::{Frame, OpId};
use super::op::{NO_OP, Op, Stage};
use super::outlet::Outlet;
use super::peer::cost;
use super::protocol::Protocol;
use super::tuning::{self, Traffic};
use crate::btl::sm::{Announce, Neighbour};
use crate::btl::{Payload, Route, Router, Urgency};
use crate::datatype::{Buffer, Plain};
use crate::error::Result;
use crate::group::Proc;
use crate::settings;
use crate::sys::host_memory::HostAddress;
use crate::sys::huge_pages::HugePages;

pub struct Engine {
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
    shortcuts: u8,
}

impl Engine {
    pub fn new(router: Router, protocol: Protocol, is_crowded: bool) -> Engine {
        Engine {
            router,
            protocol,
            counters: Counters::default(),
            is_crowded,
            huge_pages: HugePages::new(settings::get().huge_pages),
            latest_offer: NO_OP,
            own_offer: NO_OP,
            frames_since_poll: 0,
            shortcuts: 0,
        }
    }

    /// Sends a message of one frame to a neighbour, with no operation to track it. False if it needs [`Engine::send`].
    #[inline(always)]
    pub fn send_at_once(&mut self, to: Proc, envelope: Envelope, data: Plain, traffic: Traffic) -> bool {
        self.push_message(to, Frame::Eager { envelope, len: data.size() as u32 }, data, traffic)
    }

    /// The same for a synchronous send, whose operation only waits to be released.
    pub fn send_synchronous_at_once(&mut self, to: Proc, envelope: Envelope, data: Plain) -> Option<OpId> {
        (data.size() <= tuning::SHARED_FRAME).then_some(())?;
        let send = self.protocol.ops.start(data.into(), envelope, Stage::Offered);
        if !self.push_message(to, Frame::Synchronous { envelope, send }, data, Traffic::TwoWay) {
            self.protocol.ops.remove(send);
            return None;
        }
        self.protocol.ops.begin_passage(send, to);
        Some(send)
    }

    #[inline(always)]
    fn push_message(&mut self, to: Proc, frame: Frame, data: Plain, traffic: Traffic) -> bool {
        let (start, len) = (data.start(), data.size());
        let payload = Payload::InPlace { start, len };
        // A receiver that is sending too would not be there to follow.
        let announce = if traffic == Traffic::OneWay { Announce::Early } else { Announce::WhenWhole };
        if let Some(peer) = self.protocol.peers.known(to)
            && let (Some(Route::Shared(neighbour)), Some(sm)) = (peer.route, &mut self.router.sm)
            && !peer.is_busy
            && cost(len) <= peer.credit
            && if len <= tuning::SHARED_FRAME {
                sm.send(neighbour, &frame.encode(), payload)
            } else {
                // What lies in the host's memory may be read in place instead.
                sm.memory.locate(start, len).is_none() && sm.send_on_tray(neighbour, &frame.encode(), payload, announce)
            }
        {
            peer.credit -= cost(len);
            sm.prepare(neighbour, len);
            return true;
        }
        false
    }

    /// Receives a short message straight from a neighbour's lane, with no operation and no matching, if it comes within
    /// `spins` turns and nothing else could be meant to go first.
    #[inline(always)]
    pub fn receive_at_once(&mut self, from: Proc, pattern: Envelope, room: Plain, spins: u32) -> Option<Status> {
        let neighbour = self.neighbour(from).filter(|_| self.may_take_shortcut(pattern))?;
        let protocol = &mut self.protocol;
        // A long message is taken sooner by a receive that was posted while it was on its way.
        if room.size() > tuning::SHARED_FRAME && !protocol.was_whole {
            return None;
        }
        let (tag, bytes, synchronous) = self.router.sm.as_mut()?.take_next(
            neighbour,
            spins,
            room.size(),
            #[inline(always)]
            |header, payload| {
                let (envelope, synchronous) = Frame::decode_whole(header, payload.size())?;
                if payload.size() > room.size()
                    || !pattern.accepts(&envelope)
                    || protocol.posted.might_take(&protocol.ops, envelope)
                {
                    return None;
                }
                // SAFETY: the payload fits the receive's buffer.
                unsafe { payload.copy_to(room.start()) };
                Some((envelope.tag, payload.size(), synchronous))
            },
        )?;
        protocol.peers.repay(from, bytes);
        if let Some(send) = synchronous {
            self.release(from, neighbour, send, bytes);
        }
        Some(Status::of(Envelope { tag, ..pattern }, bytes))
    }

    #[cold]
    #[inline(never)]
    fn release(&mut self, from: Proc, neighbour: Neighbour, send: OpId, len: usize) {
        let (frame, nothing) =
            (Frame::Release { send, len: len as u64 }, Payload::InPlace { start: Plain::EMPTY.start(), len: 0 });
        if !self.router.sm.as_mut().is_some_and(|sm| sm.send(neighbour, &frame.encode(), nothing)) {
            self.protocol.peers.tell(from, frame);
        }
    }

    /// Like [`receive_at_once`](Self::receive_at_once), but leaves the message in its lane for that to take.
    pub fn peek(&mut self, from: Proc, pattern: Envelope, spins: u32) -> Option<Status> {
        let neighbour = self.neighbour(from).filter(|_| self.may_take_shortcut(pattern))?;
        let mut next = None;
        self.router.sm.as_mut()?.take_next(neighbour, spins, 0, |header, _| {
            next = Frame::decode_eager(header);
            None::<()>
        });
        let (envelope, len) = next?;
        (pattern.accepts(&envelope) && !self.protocol.posted.might_take(&self.protocol.ops, envelope))
            .then(|| Status::of(envelope, len as usize))
    }

    /// Whether a receive may watch for its message and attend to nothing else.
    #[inline(always)]
    pub fn may_take_shortcut(&mut self, pattern: Envelope) -> bool {
        self.shortcuts = self.shortcuts.wrapping_add(1);
        self.shortcuts != 0 && self.protocol.peers.busy.is_empty() && self.protocol.unexpected.find(pattern).is_none()
    }

    #[inline(always)]
    pub fn neighbour(&mut self, proc: Proc) -> Option<Neighbour> {
        if let Route::Shared(neighbour) = self.route(proc) { Some(neighbour) } else { None }
    }

    #[inline(always)]
    pub fn route(&mut self, to: Proc) -> Route {
        *self.protocol.peers.get(to).route.get_or_insert_with(|| self.router.route(to))
    }

    /// Whether a peer may be about to choose who copies a long message.
    #[inline]
    pub fn has_offer_in_hand(&self) -> bool {
        let is_moving = |op: &Op| matches!(op.stage, Stage::Offered | Stage::Moving) && op.len > tuning::SHARED_FRAME;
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
        let mut outlet = Outlet { to, route, urgency, peer: peers.get(to), ops, router, counters, moved: false };
        let is_empty = outlet.drain()?;
        let moved = outlet.moved;
        if is_empty {
            peers.get(to).is_busy = false;
            peers.busy.swap_remove(index);
        }
        Ok(moved)
    }
}

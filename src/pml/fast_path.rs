//! Short messages between neighbours, which pass by the queues and need no matching.

use super::endpoint::Endpoint;
use super::envelope::{Envelope, Status};
use super::frame::{Frame, OpId};
use super::op::Stage;
use super::peer::cost;
use super::tuning::{self, Traffic};
use crate::btl::sm::{Announce, LocalPeer};
use crate::btl::{Payload, Route};
use crate::datatype::Plain;
use crate::group::Proc;

impl Endpoint {
    /// Sends a message of one frame to a neighbour, with no operation to track it. False if it needs [`Endpoint::send`].
    #[inline(always)]
    pub fn send_at_once(&mut self, to: Proc, envelope: Envelope, data: Plain, traffic: Traffic) -> bool {
        self.push_message(to, Frame::Eager { envelope, len: data.size() as u32 }, data, traffic)
    }

    /// The same for a synchronous send, whose operation only waits to be released.
    pub fn send_synchronous_at_once(&mut self, to: Proc, envelope: Envelope, data: Plain) -> Option<OpId> {
        (data.size() <= tuning::SHARED_FRAME).then_some(())?;
        let send = self.protocol.ops.start(data.into(), envelope, Stage::Unmatched);
        if !self.push_message(to, Frame::Synchronous { envelope, send }, data, Traffic::TwoWay) {
            self.protocol.ops.remove(send);
            return None;
        }
        self.protocol.ops.begin_transfer(send, to);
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
                sm.memory.locate(start, len).is_none() && sm.send_on_cell(neighbour, &frame.encode(), payload, announce)
            }
        {
            peer.credit -= cost(len);
            sm.prepare(neighbour, len);
            return true;
        }
        false
    }

    /// Receives a short message straight from a neighbour's queue, with no operation and no matching, if it comes within
    /// `spins` turns and nothing else could be meant to go first.
    #[inline(always)]
    pub fn receive_at_once(&mut self, from: Proc, pattern: Envelope, room: Plain, spins: u32) -> Option<Status> {
        let neighbour = self.neighbour(from).filter(|_| self.may_take_fast_path(pattern))?;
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
    fn release(&mut self, from: Proc, neighbour: LocalPeer, send: OpId, len: usize) {
        let frame = Frame::Fin { send, len: len as u64 };
        let nothing = Payload::InPlace { start: Plain::EMPTY.start(), len: 0 };
        if !self.router.sm.as_mut().is_some_and(|sm| sm.send(neighbour, &frame.encode(), nothing)) {
            self.protocol.peers.tell(from, frame);
        }
    }

    /// Like [`receive_at_once`](Self::receive_at_once), but leaves the message in its queue for that to take.
    pub fn peek(&mut self, from: Proc, pattern: Envelope, spins: u32) -> Option<Status> {
        let neighbour = self.neighbour(from).filter(|_| self.may_take_fast_path(pattern))?;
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
    pub fn may_take_fast_path(&mut self, pattern: Envelope) -> bool {
        self.fast_paths = self.fast_paths.wrapping_add(1);
        self.fast_paths != 0 && self.protocol.peers.busy.is_empty() && self.protocol.unexpected.find(pattern).is_none()
    }
}

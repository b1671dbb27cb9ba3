//! How a send begins that is more than one frame to a neighbour: eagerly, as a loan or as an offer.

use super::endpoint::Endpoint;
use super::envelope::Envelope;
use super::frame::{Frame, OpId, Place, Span};
use super::op::Stage;
use super::peer::{Outgoing, cost};
use super::tuning::{self, Sender, Traffic};
use crate::btl::{Route, Urgency};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::group::Proc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Standard,
    /// Standard, for a caller that goes on to wait.
    Prompt,
    /// Standard, for a caller that goes on to wait for a receive as well.
    Exchange,
    /// Standard, for a caller that may never come back to it.
    Unattended,
    Synchronous,
}

/// What a message's circumstances allow.
struct Terms {
    /// A longer one is offered.
    eager_limit: usize,
    /// Where its receiver may read it.
    place: Place,
    may_lend: bool,
}

impl Endpoint {
    pub fn send(&mut self, to: Proc, envelope: Envelope, buffer: Buffer, mode: Mode) -> Result<OpId> {
        let len = buffer.len();
        let Terms { eager_limit, place, may_lend } = self.terms(to, envelope, &buffer, mode);
        let limit = eager_limit.min(self.protocol.peers.get(to).portion());
        if len <= limit && self.protocol.peers.get(to).credit < cost(len) {
            // Credit may have come back, unseen by a process that only sends.
            self.advance()?;
        }
        let send = self.protocol.ops.start(buffer, envelope, Stage::Unmatched);
        self.protocol.ops.begin_transfer(send, to);
        let peer = self.protocol.peers.engage(to);
        let first = if len > limit || peer.credit < cost(len) {
            self.counters.offers += 1;
            (self.latest_offer, self.own_offer) = (send, send);
            Outgoing::Control(Frame::Rts { envelope, send }, Some(Span { place, len }))
        } else {
            peer.credit -= cost(len);
            if mode == Mode::Synchronous {
                Outgoing::Synchronous { send, envelope }
            } else if may_lend {
                Outgoing::Control(Frame::Loan { envelope, send }, Some(Span { place, len }))
            } else {
                self.protocol.ops[send].stage = Stage::Moving;
                let is_alone = mode == Mode::Prompt && !envelope.context.is_internal();
                Outgoing::Eager { send, offset: 0, traffic: if is_alone { Traffic::OneWay } else { Traffic::TwoWay } }
            }
        };
        peer.frames.push_back(first);
        let urgency = self.urgency(mode, len);
        let index = self.protocol.peers.busy.iter().rposition(|&busy| busy == to).expect("just engaged");
        self.flush(index, urgency)?;
        Ok(send)
    }

    #[inline]
    fn terms(&mut self, to: Proc, envelope: Envelope, buffer: &Buffer, mode: Mode) -> Terms {
        let (route, len, is_internal) = (self.route(to), buffer.len(), envelope.context.is_internal());
        let has_second_core = !self.is_crowded && !self.router.is_me(to);
        let located = self.locate(route, buffer);
        if let (Route::Shared(_), None, Some(start)) = (route, located, buffer.contiguous()) {
            self.huge_pages.note_use(start, len);
        }
        // A far receiver would take each line out of this core's cache, and the program's next write would take it back.
        let is_withheld = located.is_some()
            && matches!(mode, Mode::Prompt | Mode::Exchange)
            && has_second_core
            && self.router.is_far(route);
        let shown = located.filter(|_| !is_withheld);
        let stays_to_copy = mode == Mode::Prompt && has_second_core && shown.is_none();
        let is_unhurried =
            (has_second_core || !is_internal) && shown.is_none() && self.protocol.ops.count() < tuning::FEW_OPERATIONS;
        let sender = match (stays_to_copy, is_internal) {
            (true, true) => Sender::StayingInCollective,
            (true, false) => Sender::Staying,
            _ if is_unhurried => Sender::Unhurried,
            _ => Sender::Other,
        };
        let max_payload = self.router.max_payload(route);
        let eager_limit = match mode {
            Mode::Synchronous => tuning::synchronous_limit(route, max_payload),
            _ if shown.is_some() && is_internal => tuning::COLLECTIVE_IN_PLACE,
            _ if is_internal && self.is_better_read_in_crowd(to, buffer) => {
                tuning::eager_limit_in_crowd(self.router.ranks_on_host())
            }
            _ => tuning::eager_limit(route, sender, max_payload),
        };
        let place = match shown {
            Some(at) => Place::Host(at),
            None if is_withheld => Place::OutOfReach,
            // This process stays to copy, which is faster than having the kernel do it for the receiver.
            None if stays_to_copy && !tuning::may_be_copied_by_kernel(len, envelope.context) => Place::OutOfReach,
            None => Place::private(route, buffer.contiguous()),
        };
        Terms { eager_limit, place, may_lend: mode == Mode::Exchange && shown.is_some() && has_second_core }
    }

    /// A neighbour that this process can reach can mostly reach it too.
    fn is_better_read_in_crowd(&mut self, to: Proc, buffer: &Buffer) -> bool {
        let is_long_run = buffer.len() > tuning::COLLECTIVE_IN_CROWD && buffer.contiguous().is_some();
        self.is_crowded && is_long_run && self.router.memory_of(to).is_some()
    }

    fn urgency(&mut self, mode: Mode, len: usize) -> Urgency {
        if !matches!(mode, Mode::Standard | Mode::Exchange) || len > tuning::GATHERED_FRAME {
            return Urgency::Now;
        }
        self.frames_since_poll = self.frames_since_poll.saturating_add(1);
        if self.frames_since_poll > tuning::PROMPT_FRAMES { Urgency::ByNextPoll } else { Urgency::Now }
    }
}

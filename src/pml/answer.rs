//! How the receiver of an offer gets its bytes: it reads them in place, asks the sender for them, or does some of each.

use super::endpoint::Endpoint;
use super::frame::{Frame, OpId, Place, Span};
use super::kept::UnexpectedBuffer;
use super::op::Stage;
use super::peer::Outgoing;
use super::protocol::MatchedRts;
use super::tuning;
use crate::btl::{PeerMemory, Route};
use crate::error::Result;
use crate::sys::copy::LINE;
use crate::sys::host_memory::{HostAddress, Region};
use std::ops::Range;

/// Who copies a message out of its sender's private memory.
enum Copier {
    Sender,
    Receiver,
    Both,
    Undecided,
}

impl Endpoint {
    pub(super) fn answer(&mut self, offer @ MatchedRts { from, send, recv, message, delay }: MatchedRts) -> Result<()> {
        let route = self.route(from);
        self.latest_offer = recv;
        let ops = &self.protocol.ops;
        let (wanted, mut fetched) = (message.len.min(ops[recv].buffer.len()), 0);
        if let (Route::Shared(_), 0, Some(start)) = (route, delay, ops[recv].buffer.contiguous()) {
            self.huge_pages.note_use(start, wanted);
        }
        let is_read = match (message.place, ops[recv].landing()) {
            _ if wanted == 0 => true,
            (Place::Host(at), _) if let Some(region) = self.router.view(at) => {
                if wanted >= tuning::LEAST_HALVED
                    && self.are_both_idle(route)
                    && self.room_in_host_memory(route, recv).is_some()
                {
                    fetched = self.share_work(offer, (wanted / 2).next_multiple_of(LINE))?;
                }
                // SAFETY: the sender leaves the bytes that it has offered alone until they are released.
                let bytes = unsafe { std::slice::from_raw_parts(region.start().add(at.within), wanted) };
                self.protocol.ops.fill(recv, fetched, &bytes[fetched..]);
                true
            }
            (Place::Private(remote), Some(local)) if let Some(memory) = self.router.memory_of(from) => {
                match self.choose_copier(offer, route, memory, wanted) {
                    Copier::Sender => false,
                    Copier::Undecided => {
                        self.protocol.matched.push_back(MatchedRts { delay: delay + 1, ..offer });
                        return Ok(());
                    }
                    copier @ (Copier::Receiver | Copier::Both) => {
                        if let Copier::Both = copier {
                            fetched = self.share_work(offer, tuning::senders_part(wanted))?;
                        }
                        // SAFETY: the sender has offered at least these bytes, and the receive has room for them.
                        unsafe { memory.read(remote + fetched as u64, local.add(fetched), wanted - fetched) }
                    }
                }
            }
            _ => false,
        };
        if is_read {
            self.counters.direct_bytes += (wanted - fetched) as u64;
        } else {
            self.fetch(offer, fetched..wanted, false);
            fetched = wanted;
        }
        let released = message.len - fetched;
        if is_read || released > 0 {
            self.protocol.peers.tell(from, Frame::Fin { send, len: released as u64 });
            self.protocol.ops.settle(recv, released);
        }
        Ok(())
    }

    fn choose_copier(&self, offer: MatchedRts, route: Route, memory: PeerMemory, len: usize) -> Copier {
        let recv = &self.protocol.ops[offer.recv];
        let copies = tuning::kernel_copies(|| recv.landing().is_some_and(|start| self.huge_pages.hold(start, len)));
        // Both lengths count, so that two ranks choose alike: one that sent frames and read as well would copy twice.
        let is_in_long_exchange = copies.in_exchange.contains(&len)
            && self.offered_len().is_some_and(|own| copies.in_exchange.contains(&own));
        let wait_policy = if self.router.is_waiting() { tuning::STEPS_FOR_SENDER } else { 1 };
        if self.is_crowded || matches!(memory, PeerMemory::Own) || is_in_long_exchange {
            Copier::Receiver
        } else if !self.router.is_attentive(route) {
            if offer.delay < wait_policy { Copier::Undecided } else { Copier::Receiver }
        } else if self.are_both_idle(route) && copies.is_by_both(len, recv.envelope.context.is_internal()) {
            Copier::Both
        } else {
            Copier::Sender
        }
    }

    /// That of this rank's latest offer, while it has no answer.
    fn offered_len(&self) -> Option<usize> {
        self.protocol.ops.get(self.own_offer).filter(|send| send.stage == Stage::Unmatched).map(|send| send.len)
    }

    /// Whether the sender waits on a core of its own, and this rank has nothing else to do.
    fn are_both_idle(&self, route: Route) -> bool {
        !self.is_crowded && self.protocol.ops.count() == 1 && self.router.is_attentive(route)
    }

    fn room_in_host_memory(&self, route: Route, recv: OpId) -> Option<HostAddress> {
        let op = &self.protocol.ops[recv];
        op.landing().and_then(|_| self.locate(route, &op.buffer))
    }

    /// Sets the sender to write the first `part` bytes in place, and gives that number back.
    fn share_work(&mut self, offer: MatchedRts, part: usize) -> Result<usize> {
        self.fetch(offer, 0..part, true);
        self.flush_all().and(Ok(part))
    }

    fn fetch(&mut self, MatchedRts { from, send, recv, .. }: MatchedRts, bytes: Range<usize>, is_in_place: bool) {
        let route = self.route(from);
        let place = match self.room_in_host_memory(route, recv) {
            Some(at) => Place::Host(at),
            None => Place::private(route, self.protocol.ops[recv].landing()),
        };
        let frame = Frame::Cts { send, recv, start: bytes.start as u64, is_in_place };
        self.protocol
            .peers
            .engage(from)
            .frames
            .push_back(Outgoing::Control(frame, Some(Span { place, len: bytes.end })));
    }

    /// Copies the loans that have found no receive since the last step, so that their senders can go on.
    #[cold]
    pub(super) fn settle_loans(&mut self) {
        self.protocol.settle_loans(|at, len| {
            // SAFETY: the sender leaves the bytes that it has lent alone until they are released.
            let lent = |region: &Region| unsafe { std::slice::from_raw_parts(region.start().add(at.within), len) };
            self.router.view(at).map(|region| UnexpectedBuffer::new(lent(&region), len))
        });
    }
}

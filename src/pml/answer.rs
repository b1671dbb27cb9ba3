//! How the receiver of an offer gets its bytes: it reads them in place, asks the sender for them, or does some of each.

use super::engine::{Engine, private_place};
use super::frame::{Frame, Place, Span};
use super::kept::Kept;
use super::peer::Outgoing;
use super::protocol::MatchedOffer;
use super::tuning;
use crate::btl::{PeerMemory, Route};
use crate::error::Result;
use crate::sys::host_memory::Region;
use std::ops::Range;

/// Who copies a message out of its sender's private memory.
enum Copier {
    Sender,
    /// The receiver, but for this many bytes at the start.
    Receiver {
        senders_part: usize,
    },
    Undecided,
}

impl Engine {
    pub(super) fn answer(
        &mut self,
        offer @ MatchedOffer { from, send, recv, message, delay }: MatchedOffer,
    ) -> Result<()> {
        let route = self.route(from);
        self.latest_offer = recv;
        let ops = &self.protocol.ops;
        let (wanted, mut fetched) = (message.len.min(ops[recv].buffer.len()), 0);
        if let (Route::Shared(_), 0, Some(start)) = (route, delay, ops[recv].buffer.contiguous()) {
            self.huge_pages.note_use(start, wanted);
        }
        let is_read = match (message.place, ops[recv].landing()) {
            _ if wanted == 0 => true,
            (Place::Host(at), _) if let Some(Ok(region)) = self.router.sm.as_ref().map(|sm| sm.memory.view(at)) => {
                // SAFETY: the sender leaves the bytes that it has offered alone until they are released.
                ops.fill(recv, 0, unsafe { std::slice::from_raw_parts(region.start().add(at.within), wanted) });
                true
            }
            (Place::Private(remote), Some(local)) if let Some(memory) = self.router.memory_of(from) => {
                match self.choose_copier(offer, route, memory, wanted) {
                    Copier::Sender => false,
                    Copier::Undecided => {
                        self.protocol.matched.push_back(MatchedOffer { delay: delay + 1, ..offer });
                        return Ok(());
                    }
                    Copier::Receiver { senders_part } => {
                        if senders_part != 0 {
                            fetched = senders_part;
                            self.fetch(offer, 0..fetched, true);
                            self.flush_all()?;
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
            self.protocol.peers.tell(from, Frame::Release { send, len: released as u64 });
            self.protocol.ops.settle(recv, released);
        }
        Ok(())
    }

    fn choose_copier(&self, offer: MatchedOffer, route: Route, memory: PeerMemory, len: usize) -> Copier {
        let ops = &self.protocol.ops;
        let patience = if self.router.is_waiting() { tuning::STEPS_FOR_SENDER } else { 1 };
        if self.is_crowded || matches!(memory, PeerMemory::Own) {
            Copier::Receiver { senders_part: 0 }
        } else if !self.router.is_attentive(route) {
            if offer.delay < patience { Copier::Undecided } else { Copier::Receiver { senders_part: 0 } }
        } else if ops.count() == 1 && tuning::is_copied_by_both(len, ops[offer.recv].envelope.context) {
            Copier::Receiver { senders_part: tuning::senders_part(len) }
        } else {
            Copier::Sender
        }
    }

    fn fetch(&mut self, MatchedOffer { from, send, recv, .. }: MatchedOffer, bytes: Range<usize>, is_in_place: bool) {
        let place = private_place(self.route(from), self.protocol.ops[recv].landing());
        let frame = Frame::Fetch { send, recv, start: bytes.start as u64, is_in_place };
        self.protocol
            .peers
            .engage(from)
            .frames
            .push_back(Outgoing::Control(frame, Some(Span { place, len: bytes.end })));
    }

    /// Copies the loans that have found no receive since the last step, so that their senders can go on.
    #[cold]
    pub(super) fn settle_loans(&mut self) {
        let memory = &self.router.sm.as_ref().expect("only neighbours lend").memory;
        self.protocol.settle_loans(|at, len| {
            // SAFETY: the sender leaves the bytes that it has lent alone until they are released.
            let lent = |region: &Region| unsafe { std::slice::from_raw_parts(region.start().add(at.within), len) };
            memory.view(at).ok().map(|region| Kept::new(lent(&region), len))
        });
    }
}

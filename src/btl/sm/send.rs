//! A rank's frames on their way to the ranks of its host.

use super::distance::Distance;
use super::mailbox::Mailbox;
use super::producer::{Producer, Rewinding};
use super::{LocalPeer, Peer, Sm, ordering};
use crate::btl::{Header, Payload};
use crate::counters::Counter;
use crate::settings;
use crate::tuning::{self, CELL, LONGEST_ALWAYS_COPIED, LONGEST_IN_FAR_CELLS, RING_FRAGMENT};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub struct Outbound {
    producer: Producer,
    mailbox: &'static Mailbox,
    is_shared: bool,
}

impl Sm {
    #[cold]
    fn claim_queue(&mut self, to: LocalPeer) {
        let mailbox = &self.layout.mailboxes[to.index()];
        let queue = (mailbox.senders.fetch_add(1, Relaxed) as usize).min(self.layout.private_queues);
        let is_shared = queue == self.layout.private_queues;
        // The senders of a shared queue have to agree on its ring, whatever their tunings.
        let memory =
            self.layout.queue(to.index(), queue, if is_shared { self.layout.ring_len } else { self.ring_len() });
        let rewinding = if self.process.is_oversubscribed() { Rewinding::SHARED_CPU } else { Rewinding::OWN_CPU };
        let producer = Producer::new(memory, self.me.0, rewinding, Distance::new(settings::get().stores));
        self.peers[to.index()].outbound = Some(Box::new(Outbound { producer, mailbox, is_shared }));
    }

    /// The fragments into which a message is cut, so that its receiver copies one out while the next goes in.
    pub fn fragment_len(&self, to: LocalPeer, message_len: usize, is_contiguous: bool) -> usize {
        let is_far =
            self.peers[to.index()].outbound.as_ref().is_some_and(|outbound| outbound.producer.distance.is_far());
        let longest_in_cells = if is_far { LONGEST_IN_FAR_CELLS } else { tuning::chosen().longest_in_cells };
        if is_contiguous && message_len > longest_in_cells { RING_FRAGMENT.min(self.ring_len() / 4) } else { CELL }
    }

    /// Sends a whole message as one frame, unless there is no room or it does better another way.
    #[inline(always)]
    pub fn inject(&mut self, to: LocalPeer, header: &Header, start: *const u8, len: usize) -> bool {
        (len <= LONGEST_ALWAYS_COPIED
            || len <= CELL && !self.process.is_oversubscribed() && self.memory.locate(start, len).is_none())
            && self.send(to, header, Payload::InPlace { start, len })
    }

    /// False if there is no room.
    #[inline(always)]
    pub fn send(&mut self, to: LocalPeer, header: &Header, payload: Payload<'_>) -> bool {
        if self.peers[to.index()].outbound.is_none() {
            self.claim_queue(to);
        }
        let Peer { outbound: Some(outbound), pair, .. } = &mut self.peers[to.index()] else {
            unreachable!("just claimed")
        };
        let (Outbound { producer, mailbox, is_shared }, counters) = (&mut **outbound, &self.process.counters);
        let mut way = None;
        if !*is_shared || producer.try_lock(&mailbox.producer_lock) {
            let line = pair.as_mut().filter(|_| !*is_shared).map(|pair| &mut pair.ping_pong);
            way = ordering::push(producer, line, &mut self.cells, header, payload);
            if *is_shared {
                producer.unlock(&mailbox.producer_lock);
                counters.add(Counter::SharedQueueFrames, way.is_some().into());
            }
        }
        mailbox.doorbell.ring();
        way.map(|way| counters.count(way)).is_some()
    }

    /// Has the peer ring this rank's doorbell when it has made room.
    pub fn await_room(&self, at: LocalPeer) {
        self.layout.waiters(at.index())[self.me.index() / 64].fetch_or(1 << (self.me.0 % 64), SeqCst);
        self.layout.mailboxes[at.index()].is_awaited.store(true, SeqCst);
    }
}

//! A rank's frames on their way to its neighbours.

use super::layout::{Layout, Mailbox};
use super::pair::ping_pong_of;
use super::producer::{Producer, Rewinding};
use super::receiving::Inbound;
use super::{Announce, LocalPeer, Sm, link, queue};
use crate::btl::{Header, Payload};
use crate::sys::copy::Stores;
use crate::sys::host_memory::HostAddress;
use crate::sys::{caches, copy};
use std::sync::atomic::Ordering::Relaxed;

pub struct Outbound {
    producer: Producer,
    mailbox: &'static Mailbox,
    is_common: bool,
}

impl Outbound {
    #[cold]
    fn claim(layout: &Layout, me: usize, to: LocalPeer, is_crowded: bool) -> Box<Outbound> {
        let mailbox = &layout.mailboxes[to.index()];
        let queue = (mailbox.senders.fetch_add(1, Relaxed) as usize).min(layout.private_queues);
        let rewinding = if is_crowded { Rewinding::CROWDED } else { Rewinding::ROOMY };
        let producer = Producer::new(layout.track(to.index(), queue), me as u16, rewinding);
        Box::new(Outbound { producer, mailbox, is_common: queue == layout.private_queues })
    }
}

/// Whether a payload that is a frame of its own does better on a cell than in the ring.
#[inline(always)]
fn suits_cell(len: usize) -> bool {
    (copy::SHORT + 1..=queue::LIGHT).contains(&len)
        && caches::here().fills_one_cell
        && len > caches::here().most_anticipated
}

impl Sm {
    pub fn max_payload(&self) -> usize {
        self.layout.ring_len / 4
    }

    /// Whether the latest trials have found that the two cores share no cache.
    pub fn is_far(&self, to: LocalPeer) -> bool {
        self.outbound[to.index()].as_ref().is_some_and(|outbound| outbound.producer.distance.is_far())
    }

    /// Copies part of a message of `total` bytes to a neighbour's receive. False if that cannot be mapped.
    ///
    /// # Safety
    /// `from` must hold `len` bytes, and the neighbour must have asked for them at `at`.
    pub unsafe fn write(&mut self, to: LocalPeer, at: HostAddress, from: *const u8, len: usize, total: usize) -> bool {
        let (Ok(region), Some(outbound)) = (self.memory.view(at), &mut self.outbound[to.index()]) else { return false };
        // SAFETY: passed on from the caller.
        unsafe {
            let room = region.start().add(at.within);
            match Stores::for_message(total) {
                Stores::Cached => outbound.producer.distance.copy(from, room, len),
                stores => copy::long(from, room, len, stores),
            }
        }
        true
    }

    /// Like [`send`](Self::send), for a frame of a long message. False if there is no cell for it.
    pub fn send_on_cell(&mut self, to: LocalPeer, header: &Header, payload: Payload<'_>, announce: Announce) -> bool {
        self.cells.count() > 0 && self.push(to, header, payload, Some(announce))
    }

    /// Whether this rank has given away a few cells, and can get one back by taking a frame that has arrived. The fewer
    /// that are in use, the nearer the cache that holds them.
    pub fn should_receive_first(&self) -> bool {
        self.cells.has_given_enough() && self.inbound.iter().any(|queue| queue.consumer.is_next_on_cell())
    }

    /// False if there is no room.
    #[inline(always)]
    pub fn send(&mut self, to: LocalPeer, header: &Header, payload: Payload<'_>) -> bool {
        self.push(to, header, payload, suits_cell(payload.size()).then_some(Announce::WhenWhole))
    }

    #[inline(always)]
    fn push(&mut self, to: LocalPeer, header: &Header, payload: Payload<'_>, on_cell: Option<Announce>) -> bool {
        let outbound = match &mut self.outbound[to.index()] {
            Some(outbound) => outbound,
            unclaimed => unclaimed.insert(Outbound::claim(&self.layout, self.me, to, self.is_crowded)),
        };
        let Outbound { producer, mailbox, is_common } = &mut **outbound;
        let mut sent = false;
        if !*is_common || producer.take_turn(&mailbox.shared_queue) {
            let ping_pong = ping_pong_of(&mut self.pairs, Some(to)).filter(|_| !*is_common);
            sent =
                link::push(producer, ping_pong, header, payload, on_cell.map(|announce| (&mut self.cells, announce)));
            if *is_common {
                producer.end_turn(&mailbox.shared_queue);
            }
            producer.finish(payload);
        }
        mailbox.doorbell.ring();
        sent
    }

    /// Says that the frames of a message of `len` bytes are sent, and that there is time to get ready for the next.
    #[inline(always)]
    pub fn prepare(&mut self, to: LocalPeer, len: usize) {
        if len > copy::SHORT
            && !self.is_crowded
            && let Some(outbound) = self.outbound[to.index()].as_mut().filter(|outbound| !outbound.is_common)
            && std::mem::take(&mut outbound.producer.has_used_ring)
        {
            let has_time = len <= queue::LIGHT
                || std::mem::take(&mut self.has_heard) && self.inbound.iter().all(Inbound::is_empty);
            outbound.producer.prepare(len, has_time);
        }
    }

    /// Has the neighbour ring this rank's doorbell when it next makes room.
    pub fn await_room(&self, at: LocalPeer) {
        self.layout.mailboxes[at.index()].is_awaited.store(true, Relaxed);
    }
}

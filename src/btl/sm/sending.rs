//! A rank's frames on their way to its neighbours.

use super::layout::{Layout, Mailbox};
use super::pair::shuttle_of;
use super::producer::{Producer, Rewinding};
use super::receiving::Inbound;
use super::{Announce, Neighbour, Sm, lane, link};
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
    fn claim(layout: &Layout, me: usize, to: Neighbour, is_crowded: bool) -> Box<Outbound> {
        let mailbox = &layout.mailboxes[to.index()];
        let lane = (mailbox.senders.fetch_add(1, Relaxed) as usize).min(layout.private_lanes);
        let rewinding = if is_crowded { Rewinding::CROWDED } else { Rewinding::ROOMY };
        let producer = Producer::new(layout.track(to.index(), lane), me as u16, rewinding);
        Box::new(Outbound { producer, mailbox, is_common: lane == layout.private_lanes })
    }
}

/// Whether a payload that is a frame of its own does better on a tray than in the ring.
#[inline(always)]
fn suits_tray(len: usize) -> bool {
    (copy::SHORT + 1..=lane::LIGHT).contains(&len)
        && caches::here().fills_one_tray
        && len > caches::here().most_anticipated
}

impl Sm {
    pub fn max_payload(&self) -> usize {
        self.layout.ring_len / 4
    }

    /// Whether the latest trials have found that the two cores share no cache.
    pub fn is_far(&self, to: Neighbour) -> bool {
        self.outbound[to.index()].as_ref().is_some_and(|outbound| outbound.producer.distance.is_far())
    }

    /// Copies part of a message of `total` bytes to a neighbour's receive. False if that cannot be mapped.
    ///
    /// # Safety
    /// `from` must hold `len` bytes, and the neighbour must have asked for them at `at`.
    pub unsafe fn write(&mut self, to: Neighbour, at: HostAddress, from: *const u8, len: usize, total: usize) -> bool {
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

    /// Like [`send`](Self::send), for a frame of a long message. False if there is no tray for it.
    pub fn send_on_tray(&mut self, to: Neighbour, header: &Header, payload: Payload<'_>, announce: Announce) -> bool {
        self.trays.count() > 0 && self.push(to, header, payload, Some(announce))
    }

    /// Whether this rank has given away a few trays, and can get one back by taking a frame that has arrived. The fewer
    /// that are in use, the nearer the cache that holds them.
    pub fn should_receive_first(&self) -> bool {
        self.trays.has_given_enough() && self.inbound.iter().any(|lane| lane.consumer.is_next_on_tray())
    }

    /// False if there is no room.
    #[inline(always)]
    pub fn send(&mut self, to: Neighbour, header: &Header, payload: Payload<'_>) -> bool {
        self.push(to, header, payload, suits_tray(payload.size()).then_some(Announce::WhenWhole))
    }

    #[inline(always)]
    fn push(&mut self, to: Neighbour, header: &Header, payload: Payload<'_>, on_tray: Option<Announce>) -> bool {
        let outbound = match &mut self.outbound[to.index()] {
            Some(outbound) => outbound,
            unclaimed => unclaimed.insert(Outbound::claim(&self.layout, self.me, to, self.is_crowded)),
        };
        let Outbound { producer, mailbox, is_common } = &mut **outbound;
        let mut sent = false;
        if !*is_common || producer.take_turn(&mailbox.common_lane) {
            let shuttle = shuttle_of(&mut self.pairs, Some(to)).filter(|_| !*is_common);
            sent = link::push(producer, shuttle, header, payload, on_tray.map(|announce| (&mut self.trays, announce)));
            if *is_common {
                producer.end_turn(&mailbox.common_lane);
            }
            producer.finish(payload);
        }
        mailbox.bell.ring();
        sent
    }

    /// Says that the frames of a message of `len` bytes are sent, and that there is time to get ready for the next.
    #[inline(always)]
    pub fn prepare(&mut self, to: Neighbour, len: usize) {
        if len > copy::SHORT
            && !self.is_crowded
            && let Some(outbound) = self.outbound[to.index()].as_mut().filter(|outbound| !outbound.is_common)
            && std::mem::take(&mut outbound.producer.has_used_ring)
        {
            let has_time =
                len <= lane::LIGHT || std::mem::take(&mut self.has_heard) && self.inbound.iter().all(Inbound::is_empty);
            outbound.producer.prepare(len, has_time);
        }
    }

    /// Has the neighbour ring this rank's bell when it next makes room.
    pub fn await_room(&self, at: Neighbour) {
        self.layout.mailboxes[at.index()].is_awaited.store(true, Relaxed);
    }
}

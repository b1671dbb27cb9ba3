//! Shared memory, between the ranks of a host and from a rank to itself.
//!
//! A sender claims one of the receiver's lanes with its first frame and keeps it.

mod consumer;
mod distance;
mod forecast;
mod incoming;
mod lane;
mod layout;
mod link;
mod pair;
mod presence;
mod producer;
mod seats;
mod shuttle;
mod slate;
#[cfg(test)]
mod tests;
mod trays;

pub use presence::Presence;
pub use producer::STAGE;
pub use slate::{Mark, Reading};
pub use trays::{Announce, TRAY};

use super::{Header, Inbox, Payload};
use crate::ensure;
use crate::error::Result;
use crate::group::Proc;
use crate::sys::bell::Bell;
use crate::sys::copy::Stores;
use crate::sys::host_memory::{HostAddress, HostMemory};
use crate::sys::spin::Gap;
use crate::sys::{aside, caches, copy, cross_memory};
use consumer::Consumer;
use incoming::Incoming;
use layout::{Layout, Mailbox};
use pair::Pair;
use producer::{Producer, Rewinding};
use shuttle::Shuttle;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use trays::Stack;

/// Frames taken from one lane in one poll, so that a flood from one sender starves no other.
const BURST: u32 = 64;

/// Whether a payload that is a frame of its own does better on a tray than in the ring.
#[inline(always)]
fn suits_tray(len: usize) -> bool {
    (copy::SHORT + 1..=lane::LIGHT).contains(&len)
        && caches::here().fills_one_tray
        && len > caches::here().most_anticipated
}

pub struct Sm {
    pub memory: HostMemory,
    layout: Layout,
    me: usize,
    procs: Vec<Proc>,
    outbound: Vec<Option<Box<Outbound>>>,
    /// The lanes that senders have claimed so far.
    inbound: Vec<Inbound>,
    /// For each neighbour. Ranks that share CPUs have none: it is the switch between them that takes the time.
    pairs: Vec<Option<Pair>>,
    trays: Stack,
    is_crowded: bool,
    gap: Gap,
    /// A frame has come since the last long message went. If not, this rank is sending a stream.
    has_heard: bool,
    /// For each neighbour, its index in `inbound` once it has been heard from.
    lane_of: Vec<u8>,
    /// For each neighbour, whether cross-memory attach reaches it, once that has been tried.
    reaches: Vec<Option<bool>>,
}

/// A rank's index among the ranks of its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbour(u16);

impl Neighbour {
    #[inline]
    fn index(self) -> usize {
        self.0.into()
    }
}

struct Inbound {
    consumer: Consumer,
    /// Known from the first frame on. The common lane has none.
    sender: Option<Neighbour>,
}

struct Outbound {
    producer: Producer,
    mailbox: &'static Mailbox,
    is_common: bool,
}

impl Sm {
    /// `procs` are the ranks of this host, ascending. `token` is a number that no unrelated process holds.
    pub fn attach(file: OwnedFd, procs: Vec<Proc>, me: Proc, token: u64, is_crowded: bool) -> Result<Sm> {
        let count = procs.len();
        ensure!(count <= u16::MAX.into(), Other, "{count} ranks on one host are more than the limit of {}", u16::MAX);
        let me = procs.binary_search(&me).expect("a rank is its own neighbour");
        let (memory, layout) = Layout::attach(file, count)?;
        let mailbox = &layout.mailboxes[me];
        // A private copy: the shared one might be found at the same address in any rank.
        let token: &u64 = Box::leak(Box::new(token.wrapping_add(me as u64)));
        mailbox.token.store(*token, Relaxed);
        mailbox.token_address.store(std::ptr::from_ref(token) as u64, Relaxed);
        mailbox.pid.store(std::process::id() as i32, Release);
        let outbound = (0..count).map(|_| None).collect();
        let (lane_of, reaches) = (vec![u8::MAX; count], vec![None; count]);
        let pairs = (0..if is_crowded { 0 } else { count }).map(|peer| layout.pair(me, peer)).collect();
        let trays = if is_crowded { Stack::default() } else { Stack::dealt_to(me) };
        Ok(Sm {
            memory,
            layout,
            me,
            procs,
            outbound,
            inbound: Vec::new(),
            pairs,
            trays,
            is_crowded,
            gap: if is_crowded { Gap::LEAST } else { Gap::measure() },
            has_heard: false,
            lane_of,
            reaches,
        })
    }

    pub fn ranks(&self) -> usize {
        self.procs.len()
    }

    pub fn neighbour(&self, proc: Proc) -> Option<Neighbour> {
        self.procs.binary_search(&proc).ok().map(|index| Neighbour(index as u16))
    }

    pub fn bell(&self, of: Neighbour) -> &'static Bell {
        &self.layout.mailboxes[of.index()].bell
    }

    pub fn presence(&self, of: Neighbour) -> &'static Presence {
        &self.layout.mailboxes[of.index()].presence
    }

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
        self.trays.is_due_one() && self.inbound.iter().any(|lane| lane.consumer.is_next_on_tray())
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
            let has_time = len <= lane::LIGHT || std::mem::take(&mut self.has_heard) && are_empty(&self.inbound);
            outbound.producer.prepare(len, has_time);
        }
    }

    /// Says whether anything arrived. With a backlog to send, it takes only one tray from a lane, which is best used
    /// again at once.
    #[inline]
    pub fn poll(&mut self, has_backlog: bool, inbox: &mut impl Inbox) -> bool {
        let mailbox = &self.layout.mailboxes[self.me];
        let senders = mailbox.senders.load(Relaxed) as usize;
        if self.inbound.len() < senders.min(self.layout.private_lanes + 1) {
            self.open_lanes(senders);
        }
        let mut arrived = false;
        for (lane, Inbound { consumer, sender }) in self.inbound.iter_mut().enumerate() {
            consumer.forecast.fetch_while_fresh();
            if link::is_empty(consumer, shuttle_of(&mut self.pairs, *sender).as_deref()) {
                continue;
            }
            if sender.is_none() && lane < self.layout.private_lanes {
                consumer.take(|first, _, _| sender.replace(Neighbour(first)).and(None::<()>));
                sender.iter().for_each(|sender| self.lane_of[sender.index()] = lane as u8);
            }
            (arrived, self.has_heard) = (true, true);
            let (mut shuttle, mut budget) = (shuttle_of(&mut self.pairs, *sender), BURST);
            while budget > 0 {
                let frame = link::take(
                    consumer,
                    shuttle.as_deref_mut(),
                    #[inline(always)]
                    |sender, header, payload| {
                        hand_in(inbox, self.procs[usize::from(sender)], header, payload);
                        Some(())
                    },
                );
                let has_tray = consumer.tray.take().map(|tray| self.trays.push(tray)).is_some();
                if frame.is_none() || inbox.is_sated() || has_tray && has_backlog {
                    break;
                }
                budget -= 1;
                if let Some(shuttle) = shuttle.as_deref_mut().filter(|_| consumer.is_next_short()) {
                    let from = self.procs[usize::from(shuttle.peer)];
                    budget -= link::take_run(consumer, shuttle, budget, from, inbox);
                    budget = if inbox.is_sated() { 0 } else { budget };
                }
            }
        }
        if mailbox.is_awaited.load(Relaxed) {
            self.wake_senders();
        }
        arrived
    }

    pub fn are_lanes_empty(&self) -> bool {
        are_empty(&self.inbound)
    }

    /// For a rank that is about to yield: whether a neighbour takes turns with it on its CPU.
    pub fn leave_cpu(&self) -> bool {
        nix::sched::sched_getcpu().is_ok_and(|cpu| self.layout.seats.leave(cpu, self.me as u16))
    }

    /// Whether no rank of the host is computing, or has yet to start.
    pub fn are_all_attentive(&self) -> bool {
        self.layout.mailboxes.iter().all(|mailbox| mailbox.presence.is_attentive())
    }

    /// Has the neighbour ring this rank's bell when it next makes room.
    pub fn await_room(&self, at: Neighbour) {
        self.layout.mailboxes[at.index()].is_awaited.store(true, Relaxed);
    }

    #[cold]
    fn wake_senders(&self) {
        self.layout.mailboxes[self.me].is_awaited.swap(false, SeqCst);
        // Nobody keeps track of who uses the common lane.
        match self.inbound.iter().map(|lane| lane.sender).collect::<Option<Vec<_>>>() {
            Some(senders) => senders.into_iter().for_each(|sender| self.bell(sender).ring()),
            None => self.layout.mailboxes.iter().for_each(|mailbox| mailbox.bell.ring()),
        }
    }

    #[cold]
    fn open_lanes(&mut self, senders: usize) {
        let lanes = self.inbound.len()..senders.min(self.layout.private_lanes + 1);
        let open = |lane| Inbound { consumer: Consumer::new(self.layout.track(self.me, lane)), sender: None };
        self.inbound.extend(lanes.map(open));
    }

    /// Watches one sender's lane for up to `spins` turns, and removes its next frame unless `accept` gives `None`.
    #[inline(always)]
    pub fn take_next<T>(
        &mut self,
        from: Neighbour,
        spins: u32,
        likely_len: usize,
        accept: impl FnOnce(&Header, Incoming<'_>) -> Option<T>,
    ) -> Option<T> {
        let consumer = &mut self.inbound.get_mut(usize::from(self.lane_of[from.index()]))?.consumer;
        let pair = self.pairs.get_mut(from.index()).and_then(Option::as_mut);
        let anticipates = copy::SHORT < likely_len && likely_len <= caches::here().most_anticipated;
        let (shuttle, lull) = pair.map(Pair::expect_frame).unzip();
        self.gap.watch(
            spins,
            lull.flatten(),
            #[inline(always)]
            || {
                if anticipates {
                    consumer.anticipate(likely_len);
                } else if likely_len > copy::SHORT {
                    consumer.forecast.fetch();
                }
                (!link::is_empty(consumer, shuttle.as_deref())).then_some(())
            },
        );
        let taken = link::take(
            consumer,
            shuttle,
            #[inline(always)]
            |_, header, payload| accept(header, payload),
        );
        self.has_heard |= taken.is_some();
        if let Some(tray) = consumer.tray.take() {
            self.trays.push(tray);
        }
        taken
    }

    /// False if there is no slate with this neighbour.
    #[inline(always)]
    pub fn write_slate(&mut self, to: Neighbour, mark: Mark, word: u64) -> bool {
        let Some(Some(Pair { slate, .. })) = self.pairs.get_mut(to.index()) else { return false };
        slate.write(mark, word);
        self.bell(to).ring();
        true
    }

    pub fn read_slate(&self, from: Neighbour, mark: Mark) -> Option<Reading> {
        self.pairs.get(from.index())?.as_ref()?.slate.read(mark)
    }

    /// Watches the slate for up to `spins` turns.
    #[inline(always)]
    pub fn watch_slate(&mut self, from: Neighbour, mark: Mark, spins: u32) -> Option<Reading> {
        let lane = self.inbound.get(usize::from(self.lane_of[from.index()])).map(|lane| &lane.consumer);
        self.pairs.get_mut(from.index())?.as_mut()?.watch_slate(lane, mark, self.gap, spins)
    }

    /// The neighbour's process id, if cross-memory attach reaches it. Containers and security modules often deny that.
    pub fn reachable_pid(&mut self, of: Neighbour) -> Option<i32> {
        let mailbox = &self.layout.mailboxes[of.index()];
        // Acquire pairs with the Release in `attach`.
        let pid = Some(mailbox.pid.load(Acquire)).filter(|&pid| pid != 0)?;
        let reaches = self.reaches[of.index()].get_or_insert_with(|| {
            let mut token = [0; 8];
            // SAFETY: `token` has room for what is read.
            let read = unsafe { cross_memory::read(pid, mailbox.token_address.load(Relaxed), token.as_mut_ptr(), 8) };
            read && u64::from_ne_bytes(token) == mailbox.token.load(Relaxed)
        });
        reaches.then_some(pid)
    }
}

#[inline(always)]
fn hand_in(inbox: &mut impl Inbox, from: Proc, header: &Header, payload: Incoming<'_>) {
    if payload.is_whole() {
        return inbox.deliver(from, header, payload.bytes());
    }
    let mut header = *header;
    aside(move || match inbox.landing(from, &mut header, payload.size()) {
        Some(to) => {
            // SAFETY: a landing has room for its payload.
            unsafe { payload.copy_to(to) };
            inbox.landed(from, &header, payload.size());
        }
        None => inbox.deliver(from, &header, payload.bytes()),
    })
}

#[inline]
fn are_empty(lanes: &[Inbound]) -> bool {
    lanes.iter().all(|lane| lane.consumer.is_empty())
}

#[inline(always)]
fn shuttle_of(pairs: &mut [Option<Pair>], peer: Option<Neighbour>) -> Option<&mut Shuttle> {
    Some(&mut pairs.get_mut(peer?.index())?.as_mut()?.shuttle)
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

//! Taking frames from a rank's queues: all of them in a poll, or the one that it watches.

use super::consumer::Consumer;
use super::incoming::Incoming;
use super::pair::{Pair, ping_pong_of};
use super::{LocalPeer, Sm, link};
use crate::btl::{Header, Inbox};
use crate::group::Proc;
use crate::sys::{aside, caches, copy};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// Frames taken from one queue in one poll, so that a flood from one sender starves no other.
const BURST: u32 = 64;

pub struct Inbound {
    pub consumer: Consumer,
    /// Known from the first frame on. The shared queue has none.
    sender: Option<LocalPeer>,
}

impl Inbound {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.consumer.is_empty()
    }
}

impl Sm {
    /// Says whether anything arrived. With a backlog to send, it takes only one cell from a queue, which is best used
    /// again at once.
    #[inline]
    pub fn poll(&mut self, has_backlog: bool, inbox: &mut impl Inbox) -> bool {
        let mailbox = &self.layout.mailboxes[self.me];
        let senders = mailbox.senders.load(Relaxed) as usize;
        if self.inbound.len() < senders.min(self.layout.private_queues + 1) {
            self.open_queues(senders);
        }
        let mut arrived = false;
        for (queue, Inbound { consumer, sender }) in self.inbound.iter_mut().enumerate() {
            consumer.forecast.fetch_while_fresh();
            if link::is_empty(consumer, ping_pong_of(&mut self.pairs, *sender).as_deref()) {
                continue;
            }
            if sender.is_none() && queue < self.layout.private_queues {
                consumer.take(|first, _, _| sender.replace(LocalPeer(first)).and(None::<()>));
                sender.iter().for_each(|sender| self.queue_of[sender.index()] = queue as u8);
            }
            (arrived, self.has_heard) = (true, true);
            let (mut ping_pong, mut budget) = (ping_pong_of(&mut self.pairs, *sender), BURST);
            while budget > 0 {
                let frame = link::take(
                    consumer,
                    ping_pong.as_deref_mut(),
                    #[inline(always)]
                    |sender, header, payload| {
                        hand_in(inbox, self.procs[usize::from(sender)], header, payload);
                        Some(())
                    },
                );
                let has_cell = consumer.cell.take().map(|cell| self.cells.push(cell)).is_some();
                if frame.is_none() || inbox.is_sated() || has_cell && has_backlog {
                    break;
                }
                budget -= 1;
                if let Some(ping_pong) = ping_pong.as_deref_mut().filter(|_| consumer.is_next_short()) {
                    let from = self.procs[usize::from(ping_pong.peer)];
                    budget -= link::take_run(consumer, ping_pong, budget, from, inbox);
                    budget = if inbox.is_sated() { 0 } else { budget };
                }
            }
        }
        if mailbox.is_awaited.load(Relaxed) {
            self.wake_senders();
        }
        arrived
    }

    /// Whether this rank is at its senders' heels, after a poll that brought `taken` frames. Where a producer claims its
    /// slots, a look at the next takes that away again, and mostly finds a frame that has only just come.
    pub fn has_caught_up(&self, taken: usize) -> bool {
        if caches::here().claims_slots { taken < BURST as usize } else { self.inbound.iter().all(Inbound::is_empty) }
    }

    #[cold]
    fn wake_senders(&self) {
        self.layout.mailboxes[self.me].is_awaited.swap(false, SeqCst);
        // Nobody keeps track of who uses the shared queue.
        match self.inbound.iter().map(|queue| queue.sender).collect::<Option<Vec<_>>>() {
            Some(senders) => senders.into_iter().for_each(|sender| self.doorbell(sender).ring()),
            None => self.layout.mailboxes.iter().for_each(|mailbox| mailbox.doorbell.ring()),
        }
    }

    #[cold]
    fn open_queues(&mut self, senders: usize) {
        let queues = self.inbound.len()..senders.min(self.layout.private_queues + 1);
        let open = |queue| Inbound { consumer: Consumer::new(self.layout.track(self.me, queue)), sender: None };
        self.inbound.extend(queues.map(open));
    }

    /// Watches one sender's queue for up to `spins` turns, and removes its next frame unless `accept` gives `None`.
    #[inline(always)]
    pub fn take_next<T>(
        &mut self,
        from: LocalPeer,
        spins: u32,
        likely_len: usize,
        accept: impl FnOnce(&Header, Incoming<'_>) -> Option<T>,
    ) -> Option<T> {
        let consumer = &mut self.inbound.get_mut(usize::from(self.queue_of[from.index()]))?.consumer;
        let pair = self.pairs.get_mut(from.index()).and_then(Option::as_mut);
        let anticipates = copy::SHORT < likely_len && likely_len <= caches::here().most_anticipated;
        let (ping_pong, lull) = pair.map(Pair::expect_frame).unzip();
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
                (!link::is_empty(consumer, ping_pong.as_deref())).then_some(())
            },
        );
        let taken = link::take(
            consumer,
            ping_pong,
            #[inline(always)]
            |_, header, payload| accept(header, payload),
        );
        self.has_heard |= taken.is_some();
        if let Some(cell) = consumer.cell.take() {
            self.cells.push(cell);
        }
        taken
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

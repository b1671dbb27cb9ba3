//! Taking frames from a rank's queues: from all of them in a poll, or from the one that a receive spins on.

use super::consumer::Consumer;
use super::{LocalPeer, Sm, ordering};
use crate::btl::{Header, Inbox};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// Frames taken from one queue in one poll, so that a flood from one sender starves no other.
const BURST: usize = 64;

pub struct Inbound {
    pub consumer: Consumer,
    /// Known from the first frame on. The shared queue has none.
    sender: Option<LocalPeer>,
}

impl Sm {
    /// Says whether anything arrived.
    #[inline]
    pub fn poll(&mut self, inbox: &mut impl Inbox) -> bool {
        let queues = (self.mailbox.senders.load(Relaxed) as usize).min(self.layout.private_queues + 1);
        if self.inbound.len() < queues {
            self.open_queues(queues);
        }
        let (mut arrived, mut taken) = (false, 0);
        for (index, Inbound { consumer, sender }) in self.inbound.iter_mut().enumerate() {
            if sender.is_none() && index < self.layout.private_queues {
                let Some((first, _)) = consumer.next() else { continue };
                (*sender, self.peers[usize::from(first)].inbound) = (Some(LocalPeer(first)), Some(index as u8));
            }
            let mut line =
                sender.and_then(|sender| self.peers[sender.index()].pair.as_mut()).map(|pair| &mut pair.ping_pong);
            taken = 0;
            while taken < BURST
                && let Some(()) = ordering::take(
                    consumer,
                    line.as_deref_mut(),
                    &mut self.cells,
                    #[inline(always)]
                    |sender, header, payload| {
                        inbox.deliver(self.procs[usize::from(sender)], header, payload);
                        Some(())
                    },
                )
            {
                (arrived, taken) = (true, taken + 1);
                if inbox.should_stop() {
                    break;
                }
            }
        }
        if self.mailbox.is_awaited.load(Relaxed) {
            // The shared queue, if it is in use, came last.
            self.wake_senders(taken.max(1));
        }
        arrived
    }

    #[cold]
    fn open_queues(&mut self, count: usize) {
        let memory = |queue| self.layout.queue(self.me.index(), queue, self.layout.ring_len);
        let queues = self.inbound.len()..count;
        self.inbound.extend(queues.map(|queue| Inbound { consumer: Consumer::new(memory(queue)), sender: None }));
    }

    /// Wakes the senders that wait for room in a private queue, and `shared` of those that wait for the shared one.
    /// Waking all would be a thundering herd, of which only a few find room.
    #[cold]
    fn wake_senders(&self, mut shared: usize) {
        self.mailbox.is_awaited.swap(false, SeqCst);
        for (first, word) in (0..).step_by(64).zip(self.layout.waiters(self.me.index())) {
            let mut waiters = word.load(SeqCst);
            while waiters != 0 {
                let (bit, sender) =
                    (1 << waiters.trailing_zeros(), LocalPeer((first + waiters.trailing_zeros()) as u16));
                waiters &= !bit;
                if self.peers[sender.index()].inbound.is_none() {
                    let Some(fewer) = shared.checked_sub(1) else {
                        self.mailbox.is_awaited.store(true, Relaxed);
                        continue;
                    };
                    shared = fewer;
                }
                word.fetch_and(!bit, SeqCst);
                self.wake(sender);
            }
        }
    }

    /// Spins on one sender's private queue, and removes its next frame unless `accept` gives `None`.
    #[inline(always)]
    pub fn take_next<T>(
        &mut self,
        from: LocalPeer,
        spins: u32,
        accept: impl FnOnce(&Header, &[u8]) -> Option<T>,
    ) -> Option<T> {
        let peer = &mut self.peers[from.index()];
        let queue = &mut self.inbound[usize::from(peer.inbound?)].consumer;
        let line = peer.pair.as_mut().map(|pair| &mut pair.ping_pong);
        self.backoff.spin(
            spins,
            #[inline(always)]
            || ordering::has_frame(queue, line.as_deref()).then_some(()),
        )?;
        let taken = ordering::take(
            queue,
            line,
            &mut self.cells,
            #[inline(always)]
            |_, header, payload| accept(header, payload),
        );
        if self.mailbox.is_awaited.load(Relaxed) {
            self.wake_senders(0);
        }
        taken
    }
}

//! Shared memory, between the ranks of a host and from a rank to itself.
//!
//! A sender claims one of the receiver's queues with its first frame and keeps it.

mod cells;
mod consumer;
mod distance;
mod exchange;
mod forecast;
mod incoming;
mod layout;
mod link;
mod pair;
mod ping_pong;
mod presence;
mod producer;
mod queue;
mod receiving;
mod seats;
mod sending;
#[cfg(test)]
mod tests;

pub use cells::{Announce, CELL};
pub use exchange::{Mark, Reading};
pub use presence::PollingFlag;
pub use producer::STAGE;

use crate::ensure;
use crate::error::Result;
use crate::group::Proc;
use crate::sys::cross_memory;
use crate::sys::doorbell::Doorbell;
use crate::sys::host_memory::HostMemory;
use crate::sys::spin::Gap;
use cells::Stack;
use layout::Layout;
use pair::Pair;
use receiving::Inbound;
use sending::Outbound;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub struct Sm {
    pub memory: HostMemory,
    layout: Layout,
    me: usize,
    procs: Vec<Proc>,
    outbound: Vec<Option<Box<Outbound>>>,
    /// The queues that senders have claimed so far.
    inbound: Vec<Inbound>,
    /// For each neighbour. Ranks that share CPUs have none: it is the switch between them that takes the time.
    pairs: Vec<Option<Pair>>,
    cells: Stack,
    is_crowded: bool,
    gap: Gap,
    /// A frame has come since the last long message went. If not, this rank is sending a stream.
    has_heard: bool,
    /// For each neighbour, its index in `inbound` once it has been heard from.
    queue_of: Vec<u8>,
    /// For each neighbour, whether cross-memory attach reaches it, once that has been tried.
    reaches: Vec<Option<bool>>,
}

/// A rank's index among the ranks of its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalPeer(u16);

impl LocalPeer {
    #[inline]
    fn index(self) -> usize {
        self.0.into()
    }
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
        let (queue_of, reaches) = (vec![u8::MAX; count], vec![None; count]);
        let pairs = (0..if is_crowded { 0 } else { count }).map(|peer| layout.pair(me, peer)).collect();
        let cells = if is_crowded { Stack::default() } else { Stack::dealt_to(me) };
        Ok(Sm {
            memory,
            layout,
            me,
            procs,
            outbound,
            inbound: Vec::new(),
            pairs,
            cells,
            is_crowded,
            gap: if is_crowded { Gap::LEAST } else { Gap::measure() },
            has_heard: false,
            queue_of,
            reaches,
        })
    }

    pub fn ranks(&self) -> usize {
        self.procs.len()
    }

    pub fn neighbour(&self, proc: Proc) -> Option<LocalPeer> {
        self.procs.binary_search(&proc).ok().map(|index| LocalPeer(index as u16))
    }

    pub fn doorbell(&self, of: LocalPeer) -> &'static Doorbell {
        &self.layout.mailboxes[of.index()].doorbell
    }

    pub fn presence(&self, of: LocalPeer) -> &'static PollingFlag {
        &self.layout.mailboxes[of.index()].presence
    }

    /// For a rank that is about to yield: whether a neighbour takes turns with it on its CPU.
    pub fn leave_cpu(&self) -> bool {
        nix::sched::sched_getcpu().is_ok_and(|cpu| self.layout.seats.leave(cpu, self.me as u16))
    }

    /// Whether no rank of the host is computing, or has yet to start.
    pub fn are_all_attentive(&self) -> bool {
        self.layout.mailboxes.iter().all(|mailbox| mailbox.presence.is_attentive())
    }

    /// False if there is no exchange line with this neighbour.
    #[inline(always)]
    pub fn write_exchange(&mut self, to: LocalPeer, mark: Mark, word: u64) -> bool {
        let Some(Some(Pair { exchange, .. })) = self.pairs.get_mut(to.index()) else { return false };
        exchange.write(mark, word);
        self.doorbell(to).ring();
        true
    }

    pub fn read_exchange(&self, from: LocalPeer, mark: Mark) -> Option<Reading> {
        self.pairs.get(from.index())?.as_ref()?.exchange.read(mark)
    }

    /// Watches the exchange line for up to `spins` turns.
    #[inline(always)]
    pub fn watch_exchange(&mut self, from: LocalPeer, mark: Mark, spins: u32) -> Option<Reading> {
        let queue = self.inbound.get(usize::from(self.queue_of[from.index()])).map(|queue| &queue.consumer);
        self.pairs.get_mut(from.index())?.as_mut()?.watch_exchange(queue, mark, self.gap, spins)
    }

    /// The neighbour's process id, if cross-memory attach reaches it. Containers and security modules often deny that.
    pub fn reachable_pid(&mut self, of: LocalPeer) -> Option<i32> {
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

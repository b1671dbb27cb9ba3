//! Where things are in the fixed part of the host's memory.
//!
//! ```text
//! | mailboxes | returned cells | CPU users | waiters for room | queues | rings | bounce cells | lines of pairs |
//!   one of each for a rank                   a bit for each     up to 33 for     16 for each    ping-pong and
//!                                            sender and rank    each rank        rank           exchange line
//! ```
//!
//! Zeroed memory is a valid empty state, so ranks start without waiting for each other, and a page takes no memory
//! before it is used.

use super::cells::{BounceCell, CELLS_PER_RANK, ReturnedCells};
use super::exchange::{Exchange, ExchangeLine};
use super::local_ranks::CpuUsers;
use super::mailbox::{MOST_PRIVATE_QUEUES, Mailbox};
use super::ping_pong::{PingPong, PingPongLine};
use super::queue::{Line, Queue, QueueMemory};
use crate::error::Result;
use crate::memory::HostMemory;
use crate::sys::Shared;
use crate::sys::spin::ReplyDelay;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;

/// What a rank's rings may take in all.
const RING_BUDGET: usize = 4 << 20;
const LARGEST_RING: usize = 1 << 20;
/// Every pair has its lines up to this many ranks, which takes 32 MiB of addresses.
const MOST_WITH_LINES: usize = 512;

pub struct Layout {
    pub mailboxes: &'static [Mailbox],
    pub returned_cells: &'static [ReturnedCells],
    pub cpu_users: &'static CpuUsers,
    /// The index of the shared queue, too.
    pub private_queues: usize,
    pub ring_len: usize,
    waiters: &'static [AtomicU64],
    queues: &'static [Queue],
    rings: &'static [Line],
    cells: &'static [BounceCell],
    lines: &'static [PairLines],
}

#[repr(C)]
struct PairLines(PingPongLine, ExchangeLine);

// SAFETY: both of its parts are.
unsafe impl Shared for PairLines {}

/// A rank's ends of the lines that it shares with one peer.
pub struct Pair {
    pub ping_pong: PingPong,
    pub exchange: Exchange,
    pub exchange_delay: ReplyDelay,
}

impl Layout {
    pub fn attach(file: OwnedFd, ranks: usize) -> Result<(HostMemory, Layout)> {
        let private_queues = ranks.min(MOST_PRIVATE_QUEUES);
        let ring_len = (RING_BUDGET / private_queues.next_power_of_two()).min(LARGEST_RING);
        let (queues, waiters) = (ranks * (private_queues + 1), ranks * ranks.div_ceil(64));
        let pairs = if ranks <= MOST_WITH_LINES { ranks * (ranks - 1) / 2 } else { 0 };
        let returned_at = ranks * size_of::<Mailbox>();
        let users_at = returned_at + ranks * size_of::<ReturnedCells>();
        let waiters_at = users_at + size_of::<CpuUsers>();
        let queues_at = (waiters_at + waiters * size_of::<AtomicU64>()).next_multiple_of(align_of::<Queue>());
        let rings_at = (queues_at + queues * size_of::<Queue>()).next_multiple_of(ring_len);
        let cells_at = rings_at + queues * ring_len;
        let lines_at = cells_at + ranks * CELLS_PER_RANK * size_of::<BounceCell>();
        let memory = HostMemory::attach(file, lines_at + pairs * size_of::<PairLines>())?;
        // SAFETY: every rank works out these same ranges, which do not overlap.
        let layout = unsafe {
            Layout {
                mailboxes: memory.fixed(0, ranks),
                returned_cells: memory.fixed(returned_at, ranks),
                cpu_users: &memory.fixed(users_at, 1)[0],
                private_queues,
                ring_len,
                waiters: memory.fixed(waiters_at, waiters),
                queues: memory.fixed(queues_at, queues),
                rings: memory.fixed(rings_at, queues * ring_len / size_of::<Line>()),
                cells: memory.fixed(cells_at, ranks * CELLS_PER_RANK),
                lines: memory.fixed(lines_at, pairs),
            }
        };
        Ok((memory, layout))
    }

    pub fn pair(&self, me: usize, peer: usize) -> Option<Pair> {
        let (low, high) = (me.min(peer), me.max(peer));
        let lines = self.lines.get(high * high.saturating_sub(1) / 2 + low).filter(|_| me != peer)?;
        Some(Pair {
            ping_pong: PingPong::new(&lines.0, me as u16, peer as u16),
            exchange: Exchange::new(&lines.1, me > peer),
            exchange_delay: ReplyDelay::default(),
        })
    }

    /// With the first `ring_len` bytes of its ring.
    pub fn queue(&self, receiver: usize, queue: usize, ring_len: usize) -> QueueMemory {
        let index = receiver * (self.private_queues + 1) + queue;
        let ring = &self.rings[index * self.ring_len / size_of::<Line>()..][..ring_len / size_of::<Line>()];
        QueueMemory { queue: &self.queues[index], ring, cells: self.cells }
    }

    /// A bit for each sender that sleeps until `receiver` makes room.
    pub fn waiters(&self, receiver: usize) -> &'static [AtomicU64] {
        let words = self.mailboxes.len().div_ceil(64);
        &self.waiters[receiver * words..][..words]
    }
}

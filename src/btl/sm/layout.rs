//! Where things are in the fixed part of the host's memory: the mailboxes, seats, queues, rings, cells and pairs' lines.
//!
//! Zeroed memory is a valid empty state, so ranks start without waiting for each other, and a page takes no memory
//! before it is used.

use super::cells::{BounceCell, CELLS_PER_RANK, Gauge};
use super::exchange::{Exchange, ExchangeLine};
use super::pair::Pair;
use super::ping_pong::{PingPong, PingPongLine};
use super::presence::PollingFlag;
use super::queue::{Line, Queue, SharedQueue, Track};
use super::seats::Seats;
use crate::ensure;
use crate::error::Result;
use crate::sys::caches;
use crate::sys::doorbell::Doorbell;
use crate::sys::host_memory::{HostMemory, Shared};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicU64};

/// Senders past this many share one more queue, which bounds a rank's memory and the cost of its polling.
const MOST_PRIVATE_QUEUES: usize = 32;
/// What a rank's rings may take in all.
const RING_BUDGET: usize = 4 << 20;
/// Every pair has a ping-pong line and a exchange line, up to this many ranks.
const MOST_WITH_PING_PONG_LINES: usize = 512;
/// A ring's room is the same whatever the caches, as those are agreed on in this memory.
const MOST_RING_ROOM: usize = 1 << 20;

/// What a rank shows its neighbours.
#[repr(C)]
pub struct Mailbox {
    pub doorbell: Doorbell,
    /// How many senders have asked for a queue.
    pub senders: AtomicU32,
    /// Some sender has gone to sleep for lack of room.
    pub is_awaited: AtomicBool,
    /// In the first mailbox: the kind of caches that this memory is laid out for.
    caches: AtomicU8,
    pub pid: AtomicI32,
    /// The address of `token` in its owner. Whoever finds the token there has found the right process.
    pub token_address: AtomicU64,
    pub token: AtomicU64,
    pub shared_queue: SharedQueue,
    pub presence: PollingFlag,
}

// SAFETY: only atomics, for all of which zero is the state at rest.
unsafe impl Shared for Mailbox {}

pub struct Layout {
    pub mailboxes: &'static [Mailbox],
    pub seats: &'static Seats,
    /// The index of the shared queue, too.
    pub private_queues: usize,
    pub ring_len: usize,
    queues: &'static [Queue],
    rings: &'static [Line],
    cells: &'static [BounceCell],
    gauges: &'static [Gauge],
    pairs: &'static [PairLines],
}

#[repr(C)]
struct PairLines(PingPongLine, ExchangeLine);

// SAFETY: both of its parts are.
unsafe impl Shared for PairLines {}

impl Layout {
    pub fn attach(file: OwnedFd, ranks: usize) -> Result<(HostMemory, Layout)> {
        let private_queues = ranks.min(MOST_PRIVATE_QUEUES);
        let ring_room = (RING_BUDGET / private_queues.next_power_of_two()).min(MOST_RING_ROOM);
        let queue_count = ranks * (private_queues + 1);
        let seats_at = ranks * size_of::<Mailbox>();
        let queues_at = seats_at + size_of::<Seats>();
        let rings_at = (queues_at + queue_count * size_of::<Queue>()).next_multiple_of(ring_room);
        let cells_at = rings_at + queue_count * ring_room;
        let gauges_at = cells_at + ranks * CELLS_PER_RANK * size_of::<BounceCell>();
        let pairs_at = gauges_at + ranks * CELLS_PER_RANK * size_of::<Gauge>();
        let pairs = if ranks <= MOST_WITH_PING_PONG_LINES { ranks * (ranks - 1) / 2 } else { 0 };
        let memory = HostMemory::attach(file, pairs_at + pairs * size_of::<PairLines>())?;
        // SAFETY: every rank works out these same ranges, which do not overlap.
        let (mailboxes, seats, queues, rings, cells, gauges, pairs) = unsafe {
            let lines = queue_count * ring_room / size_of::<Line>();
            (
                memory.fixed::<Mailbox>(0, ranks),
                &memory.fixed(seats_at, 1)[0],
                memory.fixed(queues_at, queue_count),
                memory.fixed(rings_at, lines),
                memory.fixed(cells_at, ranks * CELLS_PER_RANK),
                memory.fixed(gauges_at, ranks * CELLS_PER_RANK),
                memory.fixed(pairs_at, pairs),
            )
        };
        ensure!(caches::agree(&mailboxes[0].caches), Other, "STARLING_CACHES differs between the ranks of one host");
        let ring_len = ring_room.min(caches::here().largest_ring);
        Ok((memory, Layout { mailboxes, seats, private_queues, ring_len, queues, rings, cells, gauges, pairs }))
    }

    pub fn pair(&self, me: usize, peer: usize) -> Option<Pair> {
        let (low, high) = (me.min(peer), me.max(peer));
        let PairLines(ping_pong, exchange) =
            self.pairs.get(high * high.saturating_sub(1) / 2 + low).filter(|_| me != peer)?;
        Some(Pair::new(PingPong::new(ping_pong, me as u16, peer as u16), Exchange::new(exchange, me > peer)))
    }

    pub fn track(&self, receiver: usize, queue: usize) -> Track {
        let index = receiver * (self.private_queues + 1) + queue;
        let lines = self.ring_len / size_of::<Line>();
        Track {
            queue: &self.queues[index],
            ring: &self.rings[index * lines..][..lines],
            cells: self.cells,
            gauges: self.gauges,
            longest_in_slots: caches::here().longest_in_slots,
        }
    }
}

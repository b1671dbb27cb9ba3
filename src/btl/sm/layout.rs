//! Where things are in the fixed part of the host's memory: the mailboxes, seats, lanes, rings, trays and pairs' lines.
//!
//! Zeroed memory is a valid empty state, so ranks start without waiting for each other, and a page takes no memory
//! before it is used.

use super::lane::{CommonLane, Lane, Line, Track};
use super::pair::Pair;
use super::presence::Presence;
use super::seats::Seats;
use super::shuttle::{Shuttle, ShuttleLine};
use super::slate::{Slate, SlateLine};
use super::trays::{Gauge, TRAYS_PER_RANK, Tray};
use crate::ensure;
use crate::error::Result;
use crate::sys::bell::Bell;
use crate::sys::caches;
use crate::sys::host_memory::{HostMemory, Shared};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicU64};

/// Senders past this many share one more lane, which bounds a rank's memory and the cost of its polling.
const MOST_PRIVATE_LANES: usize = 32;
/// What a rank's rings may take in all.
const RING_BUDGET: usize = 4 << 20;
/// Every pair has a shuttle and a slate, up to this many ranks.
const MOST_WITH_SHUTTLES: usize = 512;
/// A ring's room is the same whatever the caches, as those are agreed on in this memory.
const MOST_RING_ROOM: usize = 1 << 20;

/// What a rank shows its neighbours.
#[repr(C)]
pub struct Mailbox {
    pub bell: Bell,
    /// How many senders have asked for a lane.
    pub senders: AtomicU32,
    /// Some sender has gone to sleep for lack of room.
    pub is_awaited: AtomicBool,
    /// In the first mailbox: the kind of caches that this memory is laid out for.
    caches: AtomicU8,
    pub pid: AtomicI32,
    /// The address of `token` in its owner. Whoever finds the token there has found the right process.
    pub token_address: AtomicU64,
    pub token: AtomicU64,
    pub common_lane: CommonLane,
    pub presence: Presence,
}

// SAFETY: only atomics, for all of which zero is the state at rest.
unsafe impl Shared for Mailbox {}

pub struct Layout {
    pub mailboxes: &'static [Mailbox],
    pub seats: &'static Seats,
    /// The index of the common lane, too.
    pub private_lanes: usize,
    pub ring_len: usize,
    lanes: &'static [Lane],
    rings: &'static [Line],
    trays: &'static [Tray],
    gauges: &'static [Gauge],
    pairs: &'static [PairLines],
}

#[repr(C)]
struct PairLines(ShuttleLine, SlateLine);

// SAFETY: both of its parts are.
unsafe impl Shared for PairLines {}

impl Layout {
    pub fn attach(file: OwnedFd, ranks: usize) -> Result<(HostMemory, Layout)> {
        let private_lanes = ranks.min(MOST_PRIVATE_LANES);
        let ring_room = (RING_BUDGET / private_lanes.next_power_of_two()).min(MOST_RING_ROOM);
        let lane_count = ranks * (private_lanes + 1);
        let seats_at = ranks * size_of::<Mailbox>();
        let lanes_at = seats_at + size_of::<Seats>();
        let rings_at = (lanes_at + lane_count * size_of::<Lane>()).next_multiple_of(ring_room);
        let trays_at = rings_at + lane_count * ring_room;
        let gauges_at = trays_at + ranks * TRAYS_PER_RANK * size_of::<Tray>();
        let pairs_at = gauges_at + ranks * TRAYS_PER_RANK * size_of::<Gauge>();
        let pairs = if ranks <= MOST_WITH_SHUTTLES { ranks * (ranks - 1) / 2 } else { 0 };
        let memory = HostMemory::attach(file, pairs_at + pairs * size_of::<PairLines>())?;
        // SAFETY: every rank works out these same ranges, which do not overlap.
        let (mailboxes, seats, lanes, rings, trays, gauges, pairs) = unsafe {
            let lines = lane_count * ring_room / size_of::<Line>();
            (
                memory.fixed::<Mailbox>(0, ranks),
                &memory.fixed(seats_at, 1)[0],
                memory.fixed(lanes_at, lane_count),
                memory.fixed(rings_at, lines),
                memory.fixed(trays_at, ranks * TRAYS_PER_RANK),
                memory.fixed(gauges_at, ranks * TRAYS_PER_RANK),
                memory.fixed(pairs_at, pairs),
            )
        };
        ensure!(caches::agree(&mailboxes[0].caches), Other, "STARLING_CACHES differs between the ranks of one host");
        let ring_len = ring_room.min(caches::here().largest_ring);
        Ok((memory, Layout { mailboxes, seats, private_lanes, ring_len, lanes, rings, trays, gauges, pairs }))
    }

    pub fn pair(&self, me: usize, peer: usize) -> Option<Pair> {
        let (low, high) = (me.min(peer), me.max(peer));
        let PairLines(shuttle, slate) =
            self.pairs.get(high * high.saturating_sub(1) / 2 + low).filter(|_| me != peer)?;
        Some(Pair::new(Shuttle::new(shuttle, me as u16, peer as u16), Slate::new(slate, me > peer)))
    }

    pub fn track(&self, receiver: usize, lane: usize) -> Track {
        let index = receiver * (self.private_lanes + 1) + lane;
        let lines = self.ring_len / size_of::<Line>();
        Track {
            lane: &self.lanes[index],
            ring: &self.rings[index * lines..][..lines],
            trays: self.trays,
            gauges: self.gauges,
            longest_in_slots: caches::here().longest_in_slots,
        }
    }
}

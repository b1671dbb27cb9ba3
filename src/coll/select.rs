//! The module table: which family of algorithms serves a collective, given its bytes and where the ranks are.
//!
//! Every rank must come to the same choice, so the table looks only at what all of them know alike.

use super::hierarchy::Hosts;
use super::peers::Peers;
use crate::pml::Channel;
pub use crate::settings::Module;
use crate::tuning::{KIB, LARGEST_STAGED, LONGEST_ALWAYS_COPIED};
use smallvec::SmallVec;
use std::cell::OnceCell;

/// Up to this many ranks of one host, a message to each costs less than a further round.
pub const FEW: u32 = 4;
/// Up to this many ranks of one host, one rank can serve all the others.
const SEVERAL: u32 = 8;
/// The same where ranks share CPUs, and each further round costs a context switch for every rank.
const SEVERAL_IF_OVERSUBSCRIBED: u32 = 256;

pub struct Table {
    forced: Option<Module>,
    size: usize,
    /// How many stretches of consecutive ranks on one host there are.
    stretches: usize,
    /// There are several hosts, and ranks that share one.
    layered: bool,
    /// Everybody can afford a message to everybody.
    few: bool,
    /// One rank can afford a message to everybody.
    flat: bool,
    /// There are several ranks, which reach each other through shared memory.
    shares_memory: bool,
    /// There are two, which do so and have a CPU each.
    is_local_pair: bool,
    hosts: OnceCell<Box<Hosts>>,
}

impl Table {
    pub fn new(channel: &Channel, forced: Option<Module>) -> Table {
        let (pml, procs, size) = (channel.pml, &channel.peers, channel.peers.size());
        let mut hosts: SmallVec<[u64; 8]> = procs.iter().map(|proc| pml.process.host_of(proc)).collect();
        hosts.dedup();
        let stretches = hosts.len();
        hosts.sort_unstable();
        hosts.dedup();
        let one_host = hosts.len() == 1;
        let shares_memory = one_host && size > 1 && procs.iter().take(2).all(|proc| pml.shares_memory_with(proc));
        Table {
            forced,
            size: size as usize,
            stretches,
            layered: !one_host && hosts.len() < size as usize,
            shares_memory,
            hosts: OnceCell::new(),
            is_local_pair: shares_memory && size == 2 && !pml.process.is_oversubscribed(),
            few: size <= if one_host { FEW } else { 2 },
            flat: size <= 2
                || one_host
                    && size <= if pml.process.is_oversubscribed() { SEVERAL_IF_OVERSUBSCRIBED } else { SEVERAL },
        }
    }

    /// For the same ranks in another context.
    pub fn duplicate(&self) -> Table {
        Table { hosts: OnceCell::new(), ..*self }
    }

    pub fn hosts(&self, all: Peers<'_>) -> &Hosts {
        self.hosts.get_or_init(|| Box::new(Hosts::new(all.channel)))
    }

    /// The first row whose condition holds, unless a module is forced.
    #[inline]
    fn first<const N: usize>(&self, rows: [(bool, Module); N]) -> Module {
        self.forced.or(rows.into_iter().find_map(|(holds, module)| holds.then_some(module))).unwrap_or(Module::Tree)
    }

    /// Whether there are other ranks, and a message to each is the way to reach them.
    #[inline]
    pub fn is_few(&self) -> bool {
        self.few && self.size > 1 && self.forced.is_none()
    }

    #[inline]
    pub fn is_forced(&self) -> bool {
        self.forced.is_some()
    }

    /// Whether ranks had better use a shared segment than go through one of them.
    #[inline]
    pub fn suits_segment(&self) -> bool {
        self.shares_memory
            && self.size > 2
            && self.forced.map_or(self.flat && !self.few, |forced| forced == Module::Star)
    }

    #[inline]
    pub fn barrier(&self) -> Module {
        self.first([(self.few, Module::Direct), (self.flat, Module::Star), (self.layered, Module::Hosts)])
    }

    #[inline]
    pub fn bcast(&self, bytes: usize) -> Module {
        self.first([
            (self.flat || self.is_staged(bytes) && bytes <= LARGEST_STAGED, Module::Direct),
            (self.layered, Module::Hosts),
            (self.is_bulk_bcast(bytes), Module::TreeBulk),
        ])
    }

    /// Whether the direct modules pass this much through a staging buffer, and not from rank to rank.
    #[inline]
    pub fn is_staged(&self, bytes: usize) -> bool {
        bytes > LONGEST_ALWAYS_COPIED && self.shares_memory && self.size > 2
    }

    pub fn is_bulk_bcast(&self, bytes: usize) -> bool {
        bytes >= 256 * KIB
    }

    /// For gather and scatter with equal blocks. Forwarding pays only while they are small.
    #[inline]
    pub fn gather(&self, block: usize) -> Module {
        self.first([(self.flat || block > 2 * KIB, Module::Direct)])
    }

    #[inline]
    pub fn allgather(&self, total: usize) -> Module {
        let large_blocks = total >= 16 * KIB * self.size;
        self.first([
            (self.few || self.flat && large_blocks, Module::Direct),
            (self.flat, Module::Star),
            (large_blocks, Module::TreeBulk),
            (self.layered, Module::Hosts),
        ])
    }

    /// For equal blocks.
    #[inline]
    pub fn alltoall(&self, block: usize) -> Module {
        self.first([(self.flat || self.size <= 16 || block > 256, Module::Direct)])
    }

    #[inline]
    pub fn reduce(&self, bytes: usize) -> Module {
        self.first([
            (self.flat && bytes < 16 * KIB || self.size == 2 && !self.is_local_pair, Module::Direct),
            (self.flat, Module::DirectBulk),
            (bytes >= 64 * KIB, Module::TreeBulk),
        ])
    }

    #[inline]
    pub fn allreduce(&self, bytes: usize) -> Module {
        self.first([
            (self.few && bytes <= 4 * KIB, Module::Direct),
            // Pieces would halve the arithmetic, but take a second trip over the network.
            (self.size == 2 && !self.shares_memory && bytes <= 256 * KIB, Module::Direct),
            (self.flat && !self.few && bytes <= 16 * KIB, Module::Star),
            (self.flat || self.is_staged(bytes / 16), Module::DirectBulk),
            // Leaders exchange a vector or more for each stretch: only neighbours in rank order can be combined.
            (self.layered && bytes <= 16 * KIB && bytes * self.stretches <= 1024 * KIB, Module::Hosts),
            (bytes > 8 * KIB, Module::TreeBulk),
        ])
    }

    #[inline]
    pub fn reduce_scatter(&self) -> Module {
        self.first([(self.flat, Module::Direct)])
    }

    #[inline]
    pub fn scan(&self, bytes: usize) -> Module {
        self.first([
            (self.size <= 2 || self.few && bytes <= 16 * KIB || self.flat && bytes <= KIB, Module::Direct),
            // Doubling sends a vector in each round, and pieces two in all.
            (self.size > 4 && bytes >= 4 * KIB * self.size, Module::DirectBulk),
        ])
    }
}

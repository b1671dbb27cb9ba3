//! Collectives that overlap, in bad weather, with ranks placed anyhow.

use crate::for_seeds;
use crate::world::{Plan, Task, World};
use fastrand::Rng;
use starling::coll::{BlockList, CollContext, Prefix, Root, Sequence, Series};
use starling::datatype::{Buffer, Predefined};
use starling::error;
use starling::error::{Class, Result};
use starling::op::{Builtin, Reducer};
use starling::settings::Module;
use std::ops::Range;

const MODULES: [Module; 6] =
    [Module::Direct, Module::DirectBulk, Module::Star, Module::Tree, Module::TreeBulk, Module::Hosts];

struct Equal<F>(F);

impl<F: Fn(u32) -> Buffer> BlockList for Equal<F> {
    fn block(&self, index: u32) -> Buffer {
        self.0(index)
    }

    fn are_equal(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
}

impl Kind {
    pub const ALL: [Kind; 10] = {
        use Kind::*;
        [Barrier, Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatter, Scan]
    };
}

/// A collective on blocks of `count` doubles.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub kind: Kind,
    pub size: u32,
    pub root: u32,
    pub count: usize,
}

/// Sums of these round differently in different orders.
fn term(rank: u32, index: usize) -> f64 {
    let bits = (u64::from(rank) << 32 | (index as u64 + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (bits ^ bits >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) as i64 as f64 / f64::from(3 << (bits >> 60))
}

fn bytes(values: impl Iterator<Item = f64>) -> Vec<u8> {
    values.flat_map(f64::to_ne_bytes).collect()
}

/// The sum over one of `parts` equal parts of `size` terms, without those from `limit` on.
fn tree_sum(term: &dyn Fn(u32) -> f64, size: u32, limit: u32, part: u32, parts: u32) -> f64 {
    let start = |part: u32, parts: u32| (part * size).div_ceil(parts);
    if start(part + 1, parts) - start(part, parts) == 1 {
        return term(start(part, parts));
    }
    let half = |which| tree_sum(term, size, limit, 2 * part + which, 2 * parts);
    if start(2 * part + 1, 2 * parts) < limit { half(0) + half(1) } else { half(0) }
}

/// The ranks of each host, in the order of the hosts' lowest ranks.
pub fn ranks_by_host(host_of_rank: &[u32]) -> Vec<Vec<u32>> {
    let mut hosts = std::collections::HashMap::<u32, Vec<u32>>::new();
    (0..).zip(host_of_rank).for_each(|(rank, &host)| hosts.entry(host).or_default().push(rank));
    let mut hosts = Vec::from_iter(hosts.into_values());
    hosts.sort();
    hosts
}

impl Call {
    /// A long vector is summed on each of `hosts` first, if there are any.
    fn sum(self, index: usize, limit: u32, hosts: &[Vec<u32>]) -> f64 {
        let whole = |term: &dyn Fn(u32) -> f64, size: usize| tree_sum(term, size as u32, u32::MAX, 0, 1);
        let blocks = if let Kind::ReduceScatter = self.kind { self.size as usize } else { 1 };
        if hosts.is_empty() || matches!(self.kind, Kind::Scan) || 8 * self.count * blocks <= 16 << 10 {
            return tree_sum(&|rank| term(rank, index), self.size, limit, 0, 1);
        }
        let on = |ranks: &[u32]| whole(&|local| term(ranks[local as usize], index), ranks.len());
        whole(&|host| on(&hosts[host as usize]), hosts.len())
    }

    /// Runs it on one rank, and returns what that rank received.
    pub async fn run(self, sequence: Sequence, rank: u32) -> Buffer {
        self.try_run(sequence, rank).await.unwrap()
    }

    pub async fn try_run(self, sequence: Sequence, rank: u32) -> Result<Buffer> {
        let (len, root) = (8 * self.count, Root::Rank(self.root));
        let (sent, received) = match self.kind {
            Kind::Gather if rank == self.root => (1, self.size),
            Kind::Allgather => (1, self.size),
            Kind::Scatter if rank == self.root => (self.size, 1),
            Kind::ReduceScatter => (self.size, 1),
            Kind::Alltoall => (self.size, self.size),
            _ => (1, 1),
        };
        let mine = Buffer::from_slice(&bytes((0..sent as usize * self.count).map(|index| term(rank, index))));
        let out =
            if let Kind::Bcast = self.kind { mine.clone() } else { Buffer::scratch(received as usize * len).unwrap() };
        let [mine_of, out_of] = [&mine, &out].map(|whole| move |rank: u32| whole.slice(rank as usize * len, len));
        let (sum, lengths) =
            (&Reducer::builtin(Builtin::Sum, Predefined::Double).unwrap(), (0..self.size).map(|_| len));
        let (send, recv) = (Some(&mine), &out);
        let outcome = match self.kind {
            Kind::Barrier => sequence.barrier().await,
            Kind::Bcast => sequence.bcast(recv, root).await,
            Kind::Gather => sequence.gatherv(send, Equal(out_of).blocks(), root).await,
            Kind::Scatter => sequence.scatterv(Equal(mine_of).blocks(), Some(recv), root).await,
            Kind::Allgather => sequence.allgatherv(send, Equal(out_of).blocks()).await,
            Kind::Alltoall => sequence.alltoallv(Some(Equal(mine_of).blocks()), Equal(out_of).blocks()).await,
            Kind::Reduce => sequence.reduce(send, recv, sum, root).await,
            Kind::Allreduce => sequence.allreduce(send, recv, sum).await,
            Kind::ReduceScatter => sequence.reduce_scatter(&mine, recv, lengths, sum).await,
            Kind::Scan => sequence.scan(send, recv, sum, Prefix::Inclusive).await,
        };
        outcome.map(|()| out.clone())
    }

    pub fn check(self, rank: u32, received: &Buffer, hosts: &[Vec<u32>]) {
        let block = |which: u32| which as usize * self.count..(which as usize + 1) * self.count;
        let blocks = |ranks: Range<u32>, which| bytes(ranks.flat_map(|from| block(which).map(move |i| term(from, i))));
        let sums = |limit, which| bytes(block(which).map(|index| self.sum(index, limit, hosts)));
        let expected = match self.kind {
            Kind::Barrier => return,
            Kind::Gather | Kind::Reduce if rank != self.root => return,
            Kind::Bcast => blocks(self.root..self.root + 1, 0),
            Kind::Scatter => blocks(self.root..self.root + 1, rank),
            Kind::Gather | Kind::Allgather => blocks(0..self.size, 0),
            Kind::Alltoall => blocks(0..self.size, rank),
            Kind::Reduce | Kind::Allreduce => sums(self.size, 0),
            Kind::ReduceScatter => sums(self.size, rank),
            Kind::Scan => sums(rank + 1, 0),
        };
        assert!(received.to_vec() == expected, "rank {rank} got the wrong result of {self:?}");
    }
}

/// Those that long reductions combine first, with the module that this seed forces.
fn combined_hosts(world: &World, seed: u64) -> Vec<Vec<u32>> {
    let combines = matches!(MODULES.get(seed as usize % (MODULES.len() + 1)), None | Some(Module::Hosts));
    if combines { ranks_by_host(&world.host_of_rank) } else { Vec::new() }
}

fn random_teams(seed: u64) -> (World, Vec<CollContext>, Rng) {
    let mut rng = Rng::with_seed(seed);
    let size = if rng.u8(..8) == 0 { rng.u32(18..=40) } else { rng.u32(1..=17) };
    let world = World::new(Plan::random(&mut rng, size), rng.fork());
    let module = MODULES.get(seed as usize % (MODULES.len() + 1));
    let coll = |rank| {
        module.into_iter().fold(CollContext::intra(world.channel(rank, 0)), |coll, &module| coll.forcing(module))
    };
    let contexts = (0..size).map(coll).collect();
    (world, contexts, rng)
}

fn all_at_once(seed: u64) {
    let (world, contexts, mut rng) = random_teams(seed);
    let size = contexts.len() as u32;
    let most = if size <= 4 { 4000 } else { 12 };
    let mut calls = Kind::ALL.map(|kind| Call { kind, size, root: rng.u32(..size), count: rng.usize(..most) });
    rng.shuffle(&mut calls);
    world.run(|rank| {
        let pml = world.ranks[rank as usize];
        let (begin, hosts) = (|| contexts[rank as usize].begin_in(Series::Nonblocking), combined_hosts(&world, seed));
        let tasks = calls.map(|call| (call, Task::start(pml, call.run(begin(), rank))));
        async move {
            for (call, task) in tasks {
                call.check(rank, &task.output().await, &hosts);
            }
        }
    });
    world.assert_clean();
}

#[test]
fn give_the_same_bits_however_they_run() {
    for_seeds(0..42, all_at_once);
}

#[test]
#[ignore = "long"]
fn give_the_same_bits_for_many_seeds() {
    for_seeds(42..420, all_at_once);
}

#[test]
fn a_barrier_waits_for_its_last_rank() {
    for_seeds(0..42, |seed| {
        let (world, contexts, mut rng) = random_teams(seed);
        let enter = |rank: usize| {
            let sequence = contexts[rank].begin();
            Task::start(world.ranks[rank], async move { sequence.barrier().await.unwrap() })
        };
        let last = rng.usize(..contexts.len());
        let mut tasks: Vec<_> = (0..contexts.len()).filter(|&rank| rank != last).map(enter).collect();
        while !world.tick() {}
        assert!(!tasks.iter().any(|task| task.is_complete()));
        tasks.push(enter(last));
        world.assert_clean();
        assert!(tasks.iter().all(|task| task.is_complete()));
    });
}

/// One rank fails in place of a call. Each other gets the right result or that error, and the next call works.
#[test]
fn a_failure_at_one_rank_leaves_nobody_waiting() {
    for_seeds(0..70, |seed| {
        let (world, contexts, mut rng) = random_teams(seed);
        let size = contexts.len() as u32;
        let most = if size <= 9 { 4000 } else { 12 };
        let mut calls = Kind::ALL.map(|kind| Call { kind, size, root: rng.u32(..size), count: rng.usize(1..most) });
        rng.shuffle(&mut calls);
        let (failing_call, failing_rank) = (rng.usize(..calls.len()), rng.u32(..size));
        world.run(|rank| {
            let (coll, hosts) = (contexts[rank as usize].clone(), combined_hosts(&world, seed));
            async move {
                for (index, call) in calls.into_iter().enumerate() {
                    let sequence = coll.begin_in(Series::Blocking);
                    let outcome = match (index, rank) == (failing_call, failing_rank) {
                        true => sequence.conclude(Err(error!(NoMem, "on purpose"))).await,
                        false => call.try_run(sequence, rank).await,
                    };
                    match outcome {
                        Ok(received) => call.check(rank, &received, &hosts),
                        Err(error) => assert!(index == failing_call && error.class() == Class::NoMem, "{error}"),
                    }
                }
            }
        });
        world.assert_clean();
    });
}

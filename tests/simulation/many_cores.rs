//! The real shared memory, on hosts that are larger than any machine that runs these tests.

use crate::collectives::{Call, Kind, ranks_by_host};
use crate::world::{Plan, Task, World};
use crate::{for_seeds, lines};
use fastrand::Rng;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use starling::coll::{CollContext, Series};
use starling::counters::Counter;
use starling::error;
use starling::error::Class;
use starling::sys::topology::Location;

const CORES: u32 = 192;
const LOG_CORES: usize = 8;
const SOCKET: u32 = CORES / 2;
const CACHE: u32 = CORES / 24;
const KINDS: [Kind; 4] = [Kind::Barrier, Kind::Bcast, Kind::Reduce, Kind::Allreduce];

fn in_order(rank: u32) -> Location {
    Location([SOCKET, SOCKET, CACHE].map(|cores| (1 + rank % CORES / cores) as u16))
}

/// With each communicator's segment made.
fn start(plan: Plan, rng: Rng) -> (World, Vec<CollContext>) {
    // Each rank holds a descriptor of its host's memory.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let world = World::new(Plan { shares_memory: true, ..plan }, rng);
    let contexts = Vec::from_iter((0..world.ranks.len() as u32).map(|rank| CollContext::intra(world.channel(rank, 0))));
    for coll in &contexts {
        for series in [Series::Blocking, Series::Nonblocking] {
            (0..8).for_each(|_| drop(coll.begin_in(series)));
        }
    }
    (world, contexts)
}

/// Gives the rounds.
fn run(world: &World, contexts: &[CollContext], call: Call) -> usize {
    let (results, rounds) = world.run(|rank| call.run(contexts[rank as usize].begin_in(Series::Blocking), rank));
    for rank in [0, call.root, call.size - 1] {
        call.check(rank, &results[rank as usize], &ranks_by_host(&world.host_of_rank));
    }
    rounds as usize
}

fn counts_hold(hosts: u32, counts: &[usize]) {
    let (world, contexts) = start(Plan { location: in_order, ..Plan::calm(hosts * CORES, CORES) }, Rng::with_seed(0));
    for (kind, &count) in KINDS.into_iter().flat_map(|kind| counts.iter().map(move |count| (kind, count))) {
        let (call, mut rounds) = (Call { kind, size: hosts * CORES, root: 100, count }, 0);
        run(&world, &contexts, call);
        let usage = lines::measure(SOCKET, || rounds = run(&world, &contexts, call));
        let (case, is_long) = (format!("{call:?}: {rounds} rounds, {usage:?}"), 8 * count > 16 << 10);
        println!("{case}");
        // A long reduction has a barrier for each level of the tree, up and down. A host's level of a barrier has two.
        let passes = if is_long { 9 } else { 1 + usize::from(hosts > 1) };
        assert!(usage.critical_path <= 3 * LOG_CORES * passes, "{case}");
        assert!(rounds <= 2 * (LOG_CORES + hosts.ilog2() as usize) * passes, "{case}");
        assert!(usage.most_ranks_at_a_line <= 16, "{case}");
        // Flags cross too, and for long data the addresses of the staging buffers.
        let data = if let Kind::Barrier = kind { 0 } else { 8 * count };
        assert!(usage.crossing <= data + if is_long { 12 << 10 } else { 512 }, "{case}");
    }
}

#[test]
fn short_collectives_on_192_cores() {
    counts_hold(1, &[1, 512]);
}

#[test]
#[ignore = "long"]
fn long_collectives_on_192_cores() {
    counts_hold(1, &[20 << 10]);
}

#[test]
#[ignore = "long"]
fn collectives_on_32_hosts_of_192_cores() {
    counts_hold(32, &[128]);
}

/// One or two hosts, whose ranks lie in order, are dealt round the sockets, or are bound to nothing.
fn random_hosts(seed: u64) -> (World, Vec<CollContext>, [Call; 10], Rng) {
    let mut rng = Rng::with_seed(seed);
    let locations: [fn(u32) -> Location; 3] = [
        |rank| Location([7, 7, 3].map(|cores| (1 + rank / cores) as u16)),
        |rank| Location([2, 2, 6].map(|domains| (1 + rank % domains) as u16)),
        |_| Location::default(),
    ];
    let (per_host, location) = (rng.u32(9..=20), locations[rng.usize(..3)]);
    let size = per_host + if rng.u8(..3) == 0 { rng.u32(1..=10) } else { 0 };
    let (world, contexts) = start(Plan { location, ..Plan::calm(size, per_host) }, rng.fork());
    let mut calls = Kind::ALL.map(|kind| {
        let is_long = matches!(kind, Kind::Bcast | Kind::Reduce | Kind::Allreduce) && rng.bool();
        Call {
            kind,
            size,
            root: rng.u32(..size),
            count: if is_long { rng.usize(4000..40_000) } else { rng.usize(1..9) },
        }
    });
    rng.shuffle(&mut calls);
    (world, contexts, calls, rng)
}

fn overlapping(seed: u64) {
    let (world, contexts, calls, _) = random_hosts(seed);
    let hosts = ranks_by_host(&world.host_of_rank);
    let (results, _) = world.run(|rank| {
        let (pml, coll) = (world.ranks[rank as usize], contexts[rank as usize].clone());
        async move {
            let tasks = calls.map(|call| Task::start(pml, call.run(coll.begin_in(Series::Nonblocking), rank)));
            let mut results = Vec::new();
            for (call, task) in calls.into_iter().zip(tasks) {
                results.extend([
                    (call, call.run(coll.begin_in(Series::Blocking), rank).await),
                    (call, task.output().await),
                ]);
            }
            results
        }
    });
    for rank in [0, calls[0].size / 2, calls[0].size - 1] {
        results[rank as usize].iter().for_each(|(call, received)| call.check(rank, received, &hosts));
    }
    world.assert_clean();
    assert!(world.ranks[0].process.counters.get(Counter::SegmentCalls) > 0);
}

#[test]
fn blocking_and_nonblocking_calls_share_the_tree() {
    for_seeds(0..3, overlapping);
}

#[test]
#[ignore = "long"]
fn blocking_and_nonblocking_calls_share_the_tree_for_many_seeds() {
    for_seeds(3..30, overlapping);
}

#[test]
#[ignore = "long"]
fn a_failure_leaves_nobody_waiting_in_the_tree() {
    for_seeds(0..30, |seed| {
        let (world, contexts, calls, mut rng) = random_hosts(seed);
        let (failing_call, failing_rank) = (rng.usize(..calls.len()), rng.u32(..calls[0].size));
        let series = if rng.bool() { Series::Blocking } else { Series::Nonblocking };
        world.run(|rank| {
            let (coll, hosts) = (contexts[rank as usize].clone(), ranks_by_host(&world.host_of_rank));
            async move {
                for (index, call) in calls.into_iter().enumerate() {
                    let sequence = coll.begin_in(series);
                    let outcome = match (index, rank) == (failing_call, failing_rank) {
                        true => sequence.conclude(Err(error!(NoMem, "on purpose"))).await,
                        false => call.try_run(sequence, rank).await,
                    };
                    match outcome {
                        Ok(received) if rank == call.root => call.check(rank, &received, &hosts),
                        Ok(_) => {}
                        Err(error) => assert!(index == failing_call && error.class() == Class::NoMem, "{error}"),
                    }
                }
            }
        });
        world.assert_clean();
    });
}

//! From flags to masks, on made-up sysfs trees.

use super::*;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;

struct Machine {
    root: tempfile::TempDir,
    allowed: Vec<usize>,
}

impl Machine {
    /// Each socket is a NUMA node with two L3 caches. CPUs `n` and `n + cores` are one core's threads.
    fn new(cores: usize, socket_of: fn(usize) -> usize) -> Machine {
        let root = tempfile::tempdir().unwrap();
        let write = |name: String, text: String| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text + "\n").unwrap();
        };
        write("node/has_cpu".into(), lists::format(&sorted((0..cores).map(socket_of).collect())));
        for (cpu, core) in (0..2 * cores).map(|cpu| (cpu, cpu % cores)) {
            let socket = socket_of(core);
            let peers: Vec<_> = (0..cores).filter(|&other| socket_of(other) == socket).collect();
            let cache = peers.chunks(peers.len() / 2).find(|half| half.contains(&core)).unwrap();
            write(format!("cpu/cpu{cpu}/topology/physical_package_id"), socket.to_string());
            write(format!("cpu/cpu{cpu}/topology/thread_siblings_list"), format!("{core},{}", core + cores));
            write(format!("cpu/cpu{cpu}/node{socket}"), String::new());
            write(format!("cpu/cpu{cpu}/cache/index3/level"), "3".into());
            write(format!("cpu/cpu{cpu}/cache/index3/shared_cpu_list"), lists::format(cache));
        }
        Machine { root, allowed: (0..2 * cores).collect() }
    }

    fn masks(&self, flags: &str, ranks: usize, does_openmp_bind: bool) -> Result<Vec<Mask>> {
        let words: Vec<_> = flags.split_whitespace().chain(["program"]).map(OsString::from).collect();
        let topology = &Topology::at(self.root.path());
        let demand = Demand { topology, allowed: &self.allowed, ranks, does_openmp_bind };
        Ok(crate::options::parse(&words)?.binding.masks(&demand)?.into_iter().cycle().take(ranks).collect())
    }

    fn lists(&self, flags: &str, ranks: usize) -> String {
        match self.masks(flags, ranks, false) {
            Ok(masks) => masks.iter().map(|mask| lists::format(mask)).collect::<Vec<_>>().join(" "),
            Err(error) => format!("{error:#}"),
        }
    }
}

#[test]
fn ranks_get_the_cpus_that_the_flags_ask_for() {
    let machine = Machine::new(8, |core| core / 4);
    for (flags, ranks, masks) in [
        ("", 1, "0-15"),
        ("", 4, "0-3,8-11 0-3,8-11 4-7,12-15 4-7,12-15"),
        ("--bind-to none --map-by slot", 4, ""),
        ("--map-by slot", 4, "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15"),
        ("--map-by socket", 3, "0-1,8-9 4-7,12-15 2-3,10-11"),
        ("--map-by l3cache", 2, "0-1,8-9 2-3,10-11"),
        ("--map-by core", 2, "0,8 1,9"),
        ("--map-by ppr:2:socket", 3, "0-1,8-9 2-3,10-11 4-5,12-13"),
        ("--map-by ppr:2:socket --bind-to core", 4, "0,8 1,9 4,12 5,13"),
        ("--npersocket 2", 3, "0-3,8-11 0-3,8-11 4-7,12-15"),
        ("--map-by core:PE=3", 2, "0-2,8-10 3-5,11-13"),
        ("--map-by socket:PE=2:HWTCPUS", 3, "0,8 4,12 1,9"),
        ("--cpus-per-proc 2", 2, "0-1,8-9 2-3,10-11"),
        ("--bind-to core --map-by socket", 3, "0,8 4,12 1,9"),
        ("--bind-to core --map-by l3cache", 3, "0,8 2,10 4,12"),
        ("--bind-to l3cache --map-by core", 3, "0-1,8-9 0-1,8-9 2-3,10-11"),
        ("-bind-to core -map-by core:2", 2, "0,8 2,10"),
        ("-bind-to hwthread:3", 2, "0-1,8 2,9-10"),
        ("--bind-to-socket", 2, "0-3,8-11 4-7,12-15"),
        ("--cpu-set 1,2", 2, "1-2,9-10 1-2,9-10"),
        ("--cpu-list 6,1 --bind-to cpu-list:ordered", 2, "6,14 1,9"),
        ("--map-by PE-LIST=2,5:ORDERED", 2, "2,10 5,13"),
        ("--cpu-set 1:1-2;0:* --bind-to none", 1, "0-3,5-6,8-11,13-14"),
        ("-bind-to user:0+2,5", 3, "0,2 5 0,2"),
        ("-binding pin=1;map=3,9", 2, "3 9"),
        ("--cpu-set 8", 1, "there is no core 8; the last is 7"),
        ("-bind-to user:16", 1, "CPU 16 is not among this host's 0-15"),
    ] {
        assert_eq!(machine.lists(flags, ranks), masks, "{flags}");
    }
}

#[test]
fn logical_numbers_follow_the_sockets() {
    assert_eq!(Machine::new(8, |core| core % 2).lists("--bind-to core", 5), "0,8 2,10 4,12 6,14 1,9");
}

#[test]
fn one_numa_node_leaves_ranks_free() {
    let machine = Machine::new(2, |_| 0);
    assert_eq!(machine.lists("", 2) + &machine.lists("--map-by :OVERSUBSCRIBE", 2) + &machine.lists("--bynode", 5), "");
}

#[test]
fn shares_are_disjoint_on_uneven_and_large_hosts() {
    let mut uneven = Machine::new(8, |core| core / 4);
    uneven.allowed = vec![0, 1, 2, 3, 4, 8, 9, 10, 13];
    let large = Machine::new(48, |core| core / 12);
    for (machine, ranks) in (1..=9).map(|ranks| (&uneven, ranks)).chain([(&large, 7), (&large, 96)]) {
        for (flags, does_openmp_bind) in [("", true), ("--map-by socket", false)] {
            let masks = machine.masks(flags, ranks, does_openmp_bind).unwrap();
            let all = masks.concat();
            assert!(masks.len() == ranks && masks.iter().all(|mask| !mask.is_empty()), "{masks:?}");
            assert_eq!(all.iter().collect::<BTreeSet<_>>().len(), all.len(), "{masks:?}");
        }
    }
}

#[test]
fn a_physical_rank_file_gives_the_cores_that_hold_its_cpus() {
    let machine = Machine::new(8, |core| core % 2);
    let demand = Demand {
        topology: &Topology::at(machine.root.path()),
        allowed: &machine.allowed,
        ranks: 1,
        does_openmp_bind: false,
    };
    let mask = |slot, is_physical| {
        let binding = Binding { by_rank: vec![Cores::parse(slot).unwrap()], is_physical, ..Binding::default() };
        binding.mask_of(0, &demand).map_or_else(|error| format!("{error:#}"), |mask| lists::format(&mask.unwrap()))
    };
    assert_eq!([mask("1", false), mask("1", true), mask("9,12", true)], ["2,10", "1,9", "1,4,9,12"]);
    assert_eq!(mask("16", true), "rank 0: CPU 16 is not among this host's 0-15");
    assert!(mask("0:1", true).ends_with("without a socket"));
}

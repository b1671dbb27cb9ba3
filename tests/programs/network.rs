//! TCP between hosts made of namespaces, on networks that are odd or that fail.

use starling_tests::{Cluster, Outcome, Run, Scratch, isolated, prefix};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

const BUSY_ROOT: &str = "tests/programs/network/busy_root.c";

/// Hosts `a` and `b`, with a second link between them that the launcher does not use.
struct Pair {
    cluster: Cluster,
    program: PathBuf,
    _scratch: Scratch,
}

impl Pair {
    fn new() -> Pair {
        let scratch = Scratch::new();
        let program = scratch.compile("tests/programs/network/pair.c");
        let pair = Pair { cluster: Cluster::start(), program, _scratch: scratch };
        pair.ip("a", &["link add fast up type veth peer fast netns b", "address add 10.8.0.1/24 dev fast"]);
        pair.ip("b", &["link set fast up", "address add 10.8.0.2/24 dev fast"]);
        pair
    }

    fn ip(&self, host: &str, commands: &[&str]) {
        commands.iter().for_each(|words| drop(self.cluster.on(host, "ip").args(words.split(' ')).succeed()));
    }

    fn run(&self, settings: &[(&str, &str)], arguments: &[&str]) -> Outcome {
        let mut job = self.cluster.mpiexec();
        job.envs(settings.iter().map(|(name, value)| (format!("STARLING_TCP_{name}"), value)));
        job.args(["--host", "a,b"]).arg(&self.program).args(arguments).run()
    }
}

#[test]
#[ignore = "outside"]
fn an_address_that_leads_elsewhere_is_passed_over() {
    let pair = Pair::new();
    for host in ["a", "b"] {
        pair.ip(host, &["link add docker0 up type bridge", "address add 172.17.0.1/16 dev docker0"]);
    }
    // With one port, each rank that connects to the duplicate address reaches itself.
    let port = ("PORTS", "5000");
    let outcome = pair.run(&[port, ("INTERFACES", "docker0")], &[]);
    outcome.failure("; tried 172.17.0.1:5000: closed without an answer");
    pair.run(&[port], &[]).success();

    // These come before the address that works, and their packets go nowhere.
    pair.ip("a", &["address add 172.18.0.1/16 dev docker0"]);
    pair.ip("b", &["address add 172.18.0.2/16 dev docker0", "address add fd00::2/64 dev fast nodad"]);
    pair.ip("a", &["address add fd00::1/64 dev fast nodad"]);
    pair.run(&[port, ("INTERFACES", "docker0, fd00::/64")], &[]).success();
}

#[test]
#[ignore = "outside"]
fn settings_that_cannot_be_met_are_explained() {
    let pair = Pair::new();
    pair.run(&[("INTERFACES", "ib0")], &[]).failure("matches STARLING_TCP_INTERFACES=ib0 among: lo 127.0.0.1/8");
    pair.run(&[("PORTS", "22")], &[]).failure("STARLING_TCP_PORTS=22-22 are all in use");
}

#[test]
#[ignore = "outside"]
fn a_link_cut_in_mid_job_ends_it_in_the_stated_time() {
    let pair = Pair::new();
    for plot in ["wait", "send"] {
        pair.ip("b", &["link set fast up"]);
        let start = Instant::now();
        pair.run(&[("INTERFACES", "fast"), ("TIMEOUT", "2")], &[plot, "sleep 0.2; ip link set fast down"])
            .failure("rank 0: lost the connection to rank 1");
        assert!(start.elapsed() < Duration::from_secs(20), "the default of 30 s is not what ended it");
    }
}

#[test]
#[ignore = "outside"]
fn a_peer_that_computes_has_not_vanished() {
    Pair::new().run(&[("TIMEOUT", "2")], &["compute", "10"]).success();
}

/// A job whose ranks each play a host, under a kernel that gives up on connections within a second or two.
fn with_impatient_kernel(ranks: &str, program: &str, argument: &str) -> Outcome {
    let scratch = Scratch::new();
    let script = r#"ip address add 10.9.0.1/16 dev lo && sysctl -qe net.core.somaxconn=8 net.ipv4.tcp_rto_max_ms=1000 \
        net.ipv4.tcp_orphan_retries=1 net.ipv4.tcp_fin_timeout=1 && exec "$@""#;
    let mut job = isolated("sh");
    job.args(["-c", script, "sh"]).arg(prefix().join("bin/mpiexec")).args(["-n", ranks]);
    job.env("STARLING_RANKS_PER_HOST", "1").env("STARLING_TCP_INTERFACES", "10.9.0.0/16");
    job.env("STARLING_TCP_TIMEOUT", "4").arg(scratch.compile(program)).arg(argument).run()
}

#[test]
#[ignore = "outside"]
fn more_peers_than_the_backlog_holds_reach_a_rank_that_computes() {
    with_impatient_kernel("25", BUSY_ROOT, "7").success();
}

#[test]
#[ignore = "outside"]
fn messages_outlast_the_timers_of_a_sender_that_has_finished() {
    std::thread::scope(|threads| {
        for ending in ["exit", "_exit"] {
            threads
                .spawn(move || with_impatient_kernel("2", "tests/programs/network/late_receiver.c", ending).success());
        }
    });
}

#[test]
#[ignore = "outside"]
fn a_busy_rank_with_five_addresses_gets_one_connection_from_each_peer() {
    let (pair, scratch) = (Pair::new(), Scratch::new());
    for (host, number) in [("a", 1), ("b", 2)] {
        (1..4).for_each(|subnet| pair.ip(host, &[&format!("address add 10.7.{subnet}.{number}/24 dev fast")]));
    }
    pair.cluster.mpiexec().args(["--host", "a,b:20"]).arg(scratch.compile(BUSY_ROOT)).arg("4").succeed();
}

#[test]
#[ignore = "outside"]
fn the_loopback_address_of_another_host_is_never_tried() {
    let pair = Pair::new();
    pair.ip("a", &["route add prohibit 10.8.0.2"]);
    pair.ip("b", &["route add prohibit 10.8.0.1"]);
    let outcome = pair.run(&[("INTERFACES", "lo,fast")], &[]).failure("; tried 10.8.0.");
    assert!(!outcome.stderr.contains("127.0.0.1") && !outcome.stderr.contains("[::1]"), "{outcome}");
}

#[test]
#[ignore = "outside"]
fn traffic_keeps_to_the_network_that_was_asked_for() {
    let (pair, scratch) = (Pair::new(), Scratch::new());
    let program = scratch.compile("tests/programs/network/addresses.c");
    let assert_confined = |job: &mut Command| {
        let output = job.arg(&program).succeed();
        assert_eq!(output.lines().collect::<BTreeSet<_>>(), ["10.8.0.1", "10.8.0.2"].into(), "{job:?}");
    };
    let ours = |flags: &str| {
        let mut job = pair.cluster.mpiexec();
        job.args(["--host", "a,b"]).args(flags.split_whitespace());
        job
    };
    assert_confined(ours("--mca btl_tcp_if_include fast").env("STARLING_TCP_INTERFACES", "eth0"));
    assert_confined(&mut ours("--mca btl_tcp_if_exclude lo,10.9.0.0/24"));
    assert_confined(&mut ours("-iface fast"));
    assert_confined(ours("").env("OMPI_MCA_btl_tcp_if_include", "10.8.0.0/24"));
    assert_confined(ours("").env("HYDRA_IFACE", "fast"));
    let hostfile = scratch.write("hosts", "a ifhn=10.8.0.1\nb:2 ifhn=10.8.0.2\n");
    assert_confined(pair.cluster.mpiexec().arg("-f").arg(hostfile));

    assert_confined(pair.cluster.on("a", "mpiexec.hydra").args(["-hosts", "a,b", "-n", "2", "-iface", "fast"]));
    let flags = "--allow-run-as-root --host a,b --bind-to none --mca btl_tcp_if_include fast";
    assert_confined(pair.cluster.on("a", "mpirun.openmpi").args(flags.split(' ')));

    // A job of one host needs no network, so it does not mind that a site's choice is missing here.
    let mut local = pair.cluster.mpiexec();
    assert_eq!(local.env("OMPI_MCA_btl_tcp_if_include", "ib0").args(["-n", "2"]).arg(&program).succeed(), "");
}

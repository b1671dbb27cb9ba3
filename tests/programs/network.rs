//! TCP between hosts made of namespaces, on networks that are odd or that fail.

use starling_tests::{Cluster, Outcome, Run, Scratch};
use std::path::PathBuf;
use std::time::{Duration, Instant};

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
    // With one port, each rank that calls the duplicate address reaches itself.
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

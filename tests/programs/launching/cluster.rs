//! Our `mpiexec` across hosts, through real `sshd`.

use super::{FAULT, MEMBER, Running, assert_none_survives, children, members, sorted};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use starling_tests::{Cluster, Run, Scratch, command, prefix};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

fn mpiexec_on(cluster: &Cluster, words: &str) -> Command {
    let mut launcher = cluster.mpiexec();
    launcher.args(words.split_whitespace());
    launcher
}

#[test]
#[ignore = "outside"]
fn ranks_go_where_they_are_sent() {
    let (cluster, scratch) = (Cluster::start(), Scratch::new());
    let hosts = |flags: &str| sorted(mpiexec_on(&cluster, flags).args(["-l", "hostname"]).succeed());
    assert_eq!(hosts("--host b,a:2,10.9.0.3"), ["[0] b", "[1] a", "[2] a", "[3] c"]);
    assert_eq!(hosts("-hosts c,b -ppn 2 -n 3"), ["[0] c", "[1] c", "[2] b"]);
    let hostfile = scratch.write("hosts", "\u{feff}# ours\r\na slots=2\r\n\r\n\tb:1 # small\r\nc slots=2 max_slots=4");
    let output = mpiexec_on(&cluster, "--hostfile").arg(hostfile).arg(scratch.compile(MEMBER)).succeed();
    assert_eq!(sorted(output), members(&[2, 1, 2]));
}

#[test]
#[ignore = "outside"]
fn arguments_environment_input_and_output_arrive_intact() {
    let (cluster, scratch) = (Cluster::start(), Scratch::new());
    let odd = b"two  words 'a\" $(touch made) `touch made` \\ \n * \xff";
    let moved = scratch.join("it's $HOME");
    command("cp").arg("-a").arg(prefix()).arg(&moved).succeed();
    let input: String = (0..200_000).map(|line| format!("{line}\n")).collect();
    let mut job = cluster.on("a", "env");
    job.arg("--chdir").arg(&moved).arg(moved.join("bin/mpiexec")).env("ODD", OsStr::from_bytes(odd));
    job.args(["--host", "b", "sh", "-c", r#"printf %s%s "$0" "$ODD" >kept; cat"#]).arg(OsStr::from_bytes(odd));
    assert!(job.stdin(File::open(scratch.write("input", &input)).unwrap()).succeed() == input);
    assert_eq!(fs::read(moved.join("kept")).unwrap(), odd.repeat(2));
}

#[test]
#[ignore = "outside"]
fn a_failure_anywhere_leaves_no_rank_anywhere() {
    let (cluster, scratch) = (Cluster::start(), Scratch::new());
    let fault = scratch.compile(FAULT);
    let outcome = mpiexec_on(&cluster, "--host a,b,c").arg(&fault).arg("crash").run();
    assert_eq!(outcome.failure("on host c: rank 2 was killed by signal 11").stdout, "last words\n");
    assert_none_survives(&fault);
    mpiexec_on(&cluster, "--host a,b,10.8.0.1").arg(&fault).arg("hang").run().failure("cannot reach host 10.8.0.1");
    assert_none_survives(&fault);
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let job = Running::start(mpiexec_on(&cluster, "--host a,b,c").arg(&fault).arg("hang"), 1);
        // The job's own process is only the way into the cluster.
        kill(children(Pid::from_raw(job.0.id() as i32))[0], signal).unwrap();
        assert!(!job.finish().0.success());
        assert_none_survives(&fault);
    }
}

#[test]
#[ignore = "outside"]
fn a_host_that_falls_silent_is_named_and_its_ranks_end() {
    let (cluster, scratch) = (Cluster::start(), Scratch::new());
    let sleep = scratch.join("sleep");
    let job = || {
        let mut job = mpiexec_on(&cluster, "-x STARLING_TCP_TIMEOUT=4 --host a,c bash -c");
        job.arg(r#"echo; exec -a "$0" sleep 100"#).arg(&sleep);
        job
    };
    let running = Running::start(&mut job(), 2);
    cluster.on("c", "ip").args(["address", "flush", "eth0"]).succeed();
    let (status, stderr) = running.finish();
    assert!(!status.success() && stderr.contains("lost host c: no answer for 4 s"), "{stderr}");
    assert_none_survives(&sleep);
    job().run().failure("cannot reach host c");
}

#[test]
#[ignore = "outside"]
fn deadlocks_and_errors_are_found_across_hosts() {
    let (cluster, scratch) = (Cluster::start(), Scratch::new());
    let run = |flags, source: &str| {
        mpiexec_on(&cluster, flags).arg(scratch.compile(format!("tests/programs/gallery/{source}.c"))).run()
    };
    run("--host a,b,c", "deadlocks/ring").failure("a cycle of waits: rank 0 -> rank 2 -> rank 1 -> rank 0");
    run("--host a,b,c --check", "errors/wrong_pair").failure("expects 2 x MPI_INT (8 bytes) from rank 1");
}

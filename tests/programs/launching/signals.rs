//! A signal reaches each rank once, whoever sends it to whom, and leaves it time to save its work.

use super::{Running, assert_none_survives, children, eventually, mpiexec_with};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use starling_tests::{Cluster, Run, Scratch, mpiexec, prefix};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, iter};

const RANKS: u32 = 3;

/// `checkpoint.c`, and the files that a run of it writes.
struct Checkpoints {
    scratch: Scratch,
    program: PathBuf,
}

impl Checkpoints {
    fn new() -> Checkpoints {
        let scratch = Scratch::new();
        Checkpoints { program: scratch.compile("tests/programs/launching/checkpoint.c"), scratch }
    }

    fn files(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        (0..RANKS).map(move |rank| self.scratch.join(format!("{name}.{rank}")))
    }

    /// Returns when all ranks are ready.
    fn start(&self, launcher: &mut Command, saving_milliseconds: u32) -> Running {
        self.files("ready").chain(self.files("saved")).for_each(|file| _ = fs::remove_file(file));
        launcher.arg(&self.program).arg(self.scratch.path()).env("SAVING", saving_milliseconds.to_string());
        let job = Running::start(launcher, 0);
        eventually("the start of all ranks", || self.files("ready").all(|file| file.exists()));
        job
    }

    fn saved(&self) -> Vec<String> {
        self.files("saved").map(|file| fs::read_to_string(file).unwrap_or_default()).collect()
    }

    #[track_caller]
    fn await_lines(&self, count: usize) {
        eventually("a checkpoint at every rank", || self.saved().iter().all(|saved| saved.lines().count() >= count));
    }

    #[track_caller]
    fn assert_saved(&self, expected: &str) {
        assert_eq!(self.saved(), vec![expected; RANKS as usize]);
    }
}

#[test]
fn a_signal_to_mpiexec_reaches_each_rank_once_also_below_a_wrapper() {
    let checkpoints = Checkpoints::new();
    for wrapper in [r#"exec "$@""#, r#""$@"; true"#, r#"setsid "$@"; true"#] {
        let job = checkpoints.start(mpiexec(RANKS).args(["sh", "-c", wrapper, "sh"]), 400);
        for count in 1..=2 {
            job.signal(Signal::SIGUSR1);
            checkpoints.await_lines(count);
        }
        job.signal(Signal::SIGTERM);
        assert_eq!(job.finish().0.code(), Some(143));
        checkpoints.assert_saved("USR1\nUSR1\nTERM\n");
    }
}

#[test]
fn a_signal_to_every_process_is_not_passed_on_again() {
    let checkpoints = Checkpoints::new();
    let job = checkpoints.start(&mut mpiexec(RANKS), 400);
    let mpiexec = Pid::from_raw(job.0.id() as i32);
    eventually("the start of the watchdog", || children(mpiexec).len() > RANKS as usize);
    for signal in [Signal::SIGUSR1, Signal::SIGTERM] {
        children(mpiexec).into_iter().chain(iter::once(mpiexec)).for_each(|pid| kill(pid, signal).unwrap());
        checkpoints.await_lines(1);
    }
    assert_eq!(job.finish().0.code(), Some(143));
    checkpoints.assert_saved("USR1\nTERM\n");
}

#[test]
fn a_rank_that_exits_after_its_checkpoint_lets_the_others_finish_theirs() {
    let script = "trap 'sleep $PMI_RANK; echo saved >&2; exit 3' USR1; (echo; exec sleep 100) & wait";
    let job = Running::start(mpiexec(2).args(["sh", "-c", script]), 2);
    job.signal(Signal::SIGUSR1);
    let (status, stderr) = job.finish();
    assert_eq!((status.code(), stderr.matches("saved\n").count()), (Some(3), 2), "{stderr}");
}

#[test]
fn the_grace_ends_when_it_is_over_or_with_a_second_signal() {
    let checkpoints = Checkpoints::new();
    let job = checkpoints.start(mpiexec(RANKS).args(["--grace", "1"]), 100_000);
    let start = Instant::now();
    job.signal(Signal::SIGTERM);
    assert_eq!(job.finish().0.code(), Some(143));
    assert!(start.elapsed() >= Duration::from_secs(1));

    let job = checkpoints.start(mpiexec(RANKS).args(["--grace", "100"]), 100_000);
    job.signal(Signal::SIGTERM);
    job.signal(Signal::SIGINT);
    assert!(!job.finish().0.success());
    assert_none_survives(&checkpoints.program);
}

#[test]
#[ignore = "long"]
fn a_slow_checkpoint_is_finished_after_a_signal_or_the_time_limit() {
    let checkpoints = Checkpoints::new();
    let job = checkpoints.start(&mut mpiexec(RANKS), 5000);
    job.signal(Signal::SIGTERM);
    job.finish();
    checkpoints.assert_saved("TERM\n");
    assert_eq!(checkpoints.start(&mut mpiexec_with("-n 3 --timeout 3"), 1500).finish().0.code(), Some(124));
    checkpoints.assert_saved("TERM\n");
}

#[test]
#[ignore = "outside"]
fn signals_reach_each_rank_once_over_ssh() {
    let (cluster, checkpoints) = (Cluster::start(), Checkpoints::new());
    let job = checkpoints.start(cluster.mpiexec().args(["--host", "a,b,c"]), 1000);
    let mpiexec = children(Pid::from_raw(job.0.id() as i32))[0];
    for signal in [Signal::SIGUSR1, Signal::SIGTERM] {
        kill(mpiexec, signal).unwrap();
        checkpoints.await_lines(1);
    }
    assert_eq!(job.finish().0.code(), Some(143));
    checkpoints.assert_saved("USR1\nTERM\n");
}

#[test]
#[ignore = "outside"]
fn scancel_reaches_each_rank_once() {
    let (cluster, checkpoints) = (Cluster::with_slurm(), Checkpoints::new());
    let script = checkpoints.scratch.write("job", "#!/bin/sh\nexec \"$@\"");
    let log = checkpoints.scratch.join("log");
    // Slurm signals the agents' steps, the batch script, or both. With no signal named it sends SIGTERM to all.
    for (notice, ending) in [("", "--signal=TERM"), ("--full", "--full --signal=TERM"), ("--batch", "")] {
        let mut sbatch = cluster.on("a", "sbatch");
        sbatch.args(["--nodes=3", "--job-name=saver", "--output"]).args([&log, &script, &prefix().join("bin/mpiexec")]);
        let _submitted = checkpoints.start(sbatch.args(["-ppn", "1"]), 2500);
        let queued = || cluster.on("a", "squeue").args(["--noheader", "--format=%i"]).succeed();
        let scancel =
            |flags: &str| cluster.on("a", "scancel").args(flags.split_whitespace()).arg(queued().trim()).succeed();
        scancel(&format!("{notice} --signal=USR1"));
        checkpoints.await_lines(1);
        scancel(ending);
        eventually("the end of the job", || queued().is_empty());
        let expected = vec!["USR1\nTERM\n"; RANKS as usize];
        assert_eq!(checkpoints.saved(), expected, "scancel {notice}, {ending}:\n{}", fs::read_to_string(&log).unwrap());
    }
}

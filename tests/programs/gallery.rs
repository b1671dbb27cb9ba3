//! Wrong programs get the right diagnosis, and valid ones get none.

use starling_tests::{Outcome, Run, Scratch, Transport, repository};
use std::path::{Path, PathBuf};
use std::{fs, thread};

/// These jobs mostly sleep, so they run side by side.
fn for_each<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    thread::scope(|scope| cases.into_iter().for_each(|case| drop(scope.spawn(|| test(case)))));
}

fn sources(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(repository().join("tests/programs/gallery").join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Runs a program of the gallery over every transport, and holds what `mpiexec` says against its comments.
fn diagnose(source: &Path, flags: &[&str], headline: &str) {
    let (scratch, text) = (Scratch::new(), fs::read_to_string(source).unwrap());
    let comments = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
    let (program, ranks) = (scratch.compile(source), comments("// ranks: ").next().unwrap().parse().unwrap());
    for_each(Transport::ALL, |transport| {
        let outcome = transport.mpiexec(ranks).args(flags).arg(&program).run().failure(headline);
        assert!(comments("// says: ").count() > 0);
        comments("// says: ").for_each(|words| assert!(outcome.stderr.contains(words), "no {words:?} in {outcome}"));
        comments("// never: ").for_each(|words| assert!(!outcome.stderr.contains(words), "{words:?} in {outcome}"));
    });
}

#[test]
fn deadlocks_are_explained_and_ended() {
    for_each(sources("deadlocks"), |source| diagnose(&source, &[], "mpiexec: deadlock: every rank is blocked"));
}

#[test]
fn errors_that_happen_to_run_are_found() {
    sources("errors").iter().for_each(|source| diagnose(source, &["--check"], "mpiexec: check: "));
}

fn wait(transport: Transport, flags: &[&str], how: &str, seconds: u64) -> Outcome {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/programs/gallery/valid/waits.c");
    transport.mpiexec(3).args(flags).arg(program).args([how, &seconds.to_string()]).run_for(seconds + 60)
}

#[track_caller]
fn assert_quiet(outcome: Outcome) {
    assert!(outcome.status.success() && outcome.stderr.is_empty(), "{outcome}");
}

#[test]
fn a_job_that_is_only_slow_is_left_alone() {
    for_each(["compute", "stopped", "poll"], |how| assert_quiet(wait(Transport::Mixed, &[], how, 3)));
}

#[test]
#[ignore = "long"]
fn a_rank_may_compute_for_a_minute() {
    assert_quiet(wait(Transport::Mixed, &[], "compute", 60));
}

#[test]
#[ignore = "long"]
fn a_doubtful_deadlock_is_reported_once_and_waited_out() {
    let cases = [("thread", "other threads may yet call MPI", 0), ("accept", "another job may yet connect", 124)];
    for_each(cases, |(how, doubt, status)| {
        let flags: &[&str] = if status == 0 { &[] } else { &["--timeout", "6"] };
        let outcome = wait(Transport::Sm, flags, how, 6);
        assert_eq!(outcome.stderr.matches("possible deadlock").count(), 1, "{outcome}");
        assert!(outcome.stderr.contains(doubt) && outcome.status.code() == Some(status), "{outcome}");
    });
}

#[test]
fn a_time_limit_tells_who_waits_polls_and_computes() {
    let outcome = wait(Transport::Mixed, &["--timeout", "3"], "poll", 30).failure("time limit of 3 s");
    for words in [
        "rank 0: MPI_Barrier in main (waits.c:",
        "rank 1: polling with MPI_Iprobe in main (waits.c:",
        "a message from rank 0 with tag 4",
        "rank 2: not waiting in MPI",
    ] {
        assert!(outcome.stderr.contains(words), "no {words:?} in {outcome}");
    }
}

#[test]
fn a_signal_gets_a_report_and_the_job_goes_on() {
    let outcome = wait(Transport::Sm, &[], "signal", 0);
    assert!(outcome.status.success() && outcome.stderr.contains("rank 0: not waiting in MPI"), "{outcome}");
    assert!(outcome.stderr.contains("ranks 1-2: MPI_Barrier"), "{outcome}");
}

#[test]
#[ignore = "long"]
fn a_deadlocked_job_can_be_kept() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/programs/gallery/deadlocks/ring.c");
    let mut job = Transport::Sm.mpiexec(2);
    let outcome = job.args(["--keep-deadlocked", "--timeout", "6"]).arg(program).run().failure("mpiexec: deadlock");
    assert_eq!(outcome.status.code(), Some(124), "{outcome}");
}

//! However a job ends, the user learns why and nothing is left running.

use super::{FAULT, MEMBER, Running, assert_none_survives, mpiexec_with};
use nix::sys::signal::Signal;
use starling_tests::{Run, Scratch, Transport, mpiexec};
use std::thread;
use std::time::{Duration, Instant};

#[test]
fn a_failing_rank_is_named_with_its_cause() {
    let scratch = Scratch::new();
    let fault = scratch.compile(FAULT);
    for (fate, status, message) in [
        ("kill", 137, "rank 2 was killed by signal 9 (SIGKILL)"),
        ("crash", 139, "rank 2 was killed by signal 11 (SIGSEGV)"),
        ("leave", 1, "rank 2 exited without calling MPI_Finalize"),
        ("fail", 3, "rank 2 exited with status 3 without calling MPI_Finalize"),
        ("abort", 7, "rank 2"),
    ] {
        for transport in [Transport::Sm, Transport::Tcp] {
            let outcome = transport.mpiexec(3).arg(&fault).arg(fate).run().failure(message);
            let lines = outcome.stderr.lines().take_while(|line| !line.starts_with("mpiexec: backtrace of rank 2"));
            let facts = (outcome.status.code(), &*outcome.stdout, lines.count());
            assert_eq!(facts, (Some(status), "last words\n", 1), "{outcome}");
            assert_none_survives(&fault);
        }
        // A busy machine may hold up any one run, but a wait in the launcher would hold up all.
        let ends_within_a_second = |_| {
            let start = Instant::now();
            mpiexec(3).arg(&fault).arg(fate).run().failure(message);
            start.elapsed() < Duration::from_secs(1)
        };
        // A backtrace takes as long as `addr2line` does.
        assert!(fate == "crash" || (0..20).any(ends_within_a_second), "{fate}");
    }
}

#[test]
fn a_process_that_nobody_depends_on_sets_the_status_and_ends_no_one() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/programs/launching/late_failure.c");
    let holds = |(ranks, words, status, message, report): (u32, &str, i32, &str, &str)| {
        let outcome = mpiexec(ranks).arg(&program).args(words.split(' ')).run().failure(message);
        let facts = (outcome.status.code(), &*outcome.stdout, outcome.stderr.lines().count());
        assert_eq!(facts, (Some(status), report, 1), "{outcome}");
    };
    thread::scope(|scope| {
        for case in [
            (3, "finalized exit", 2, "rank 2 exited with status 2", "report\n"),
            (2, "finalized kill", 137, "rank 1 was killed", "report\n"),
            (3, "child exit", 2, "rank 0 of spawned job 1 exited with status 2", "report\n"),
            (1, "child abort", 2, "called MPI_Abort", "report\n"),
            (1, "parent kill", 137, "rank 0 was killed", "report\n"),
            (3, "connected kill", 137, "rank 0 of spawned job 1 was killed", ""),
            (1, "connected abort", 2, "called MPI_Abort", ""),
        ] {
            scope.spawn(move || holds(case));
        }
    });
}

#[test]
fn a_wrapper_cannot_hide_a_failure() {
    let scratch = Scratch::new();
    let fault = scratch.compile(FAULT);
    let outcome = mpiexec(2).args(["sh", "-c", r#"trap '' TERM; "$0" kill; sleep 100"#]).arg(&fault).run();
    outcome.failure("rank 1 ended without calling MPI_Finalize");
    assert_none_survives(&fault);
}

#[test]
fn a_rank_that_never_joins_is_a_failure() {
    let scratch = Scratch::new();
    let outcome = mpiexec(2).arg(scratch.compile(MEMBER)).args([":", "-n", "1", "true"]).run();
    outcome.failure("rank 2 exited without calling MPI_Init");
}

#[test]
fn no_rank_outlives_mpiexec() {
    let scratch = Scratch::new();
    let fault = scratch.compile(FAULT);
    for wrapper in [r#"exec "$0" hang"#, r#"setsid "$0" hang; true"#] {
        for (signal, status) in [(Signal::SIGKILL, None), (Signal::SIGINT, Some(130)), (Signal::SIGTERM, Some(143))] {
            let job = Running::start(mpiexec(3).args(["sh", "-c", wrapper]).arg(&fault), 1);
            job.signal(signal);
            assert_eq!(job.finish().0.code(), status);
            assert_none_survives(&fault);
        }
    }
}

#[test]
#[ignore = "outside"]
fn no_rank_outlives_mpiexec_as_process_1_of_a_container() {
    let scratch = Scratch::new();
    let (fault, sleep) = (scratch.compile(FAULT), scratch.join("sleep"));
    for (program, lines, script) in [
        (&fault, 1, r#"exec unshare --pid --fork "$0" hang"#),
        (&fault, 1, r#"setsid unshare --pid --fork "$0" hang; true"#),
        (&sleep, 3, r#"exec unshare --pid --fork bash -c 'echo; exec -a "$0" sleep 100' "$0""#),
    ] {
        let job = Running::start(mpiexec(3).args(["sh", "-c", script]).arg(program), lines);
        super::eventually("the start of all", || super::instances(program) == 3);
        job.signal(Signal::SIGKILL);
        assert_none_survives(program);
    }
}

#[test]
fn what_a_rank_started_dies_with_mpiexec() {
    let scratch = Scratch::new();
    let sleep = scratch.join("sleep");
    let job = Running::start(mpiexec(2).args(["bash", "-c", r#"(echo; exec -a "$0" sleep 100); true"#]).arg(&sleep), 2);
    super::eventually("the start of both", || super::instances(&sleep) == 2);
    job.signal(Signal::SIGKILL);
    assert_none_survives(&sleep);
}

#[test]
fn signals_reach_the_ranks() {
    for (signal, status) in [(Signal::SIGUSR1, 0), (Signal::SIGTERM, 143)] {
        let script = "trap 'echo saved >&2; exit 0' USR1 TERM; (echo; exec sleep 100) & wait; true";
        let job = Running::start(mpiexec(2).args(["sh", "-c", script]), 2);
        job.signal(signal);
        let (actual, stderr) = job.finish();
        assert_eq!((actual.code(), stderr.matches("saved\n").count()), (Some(status), 2), "{stderr}");
    }
}

#[test]
fn a_time_limit_ends_the_job() {
    let outcome = mpiexec_with("--timeout 1 -n 2 sleep 100").run().failure("time limit of 1 s");
    assert_eq!(outcome.status.code(), Some(124));
}

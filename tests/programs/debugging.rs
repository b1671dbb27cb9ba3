//! Backtraces, Python lines, suppressions and debuggers.

use serde_json::Value;
use starling_tests::{Abi, Outcome, Run, Scratch, Transport, command, mpiexec, prefix, repository, venv};
use std::fs;
use std::os::unix::process::ExitStatusExt;

const CRASH: &str = "tests/programs/debugging/crash.c";
const GDB: [&str; 5] = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"];

#[track_caller]
fn assert_says(outcome: &Outcome, status: i32, parts: &[&str]) {
    assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    parts.iter().for_each(|part| assert!(outcome.stderr.contains(part), "no {part:?} in {outcome}"));
}

#[test]
fn ranks_that_crash_alike_share_a_backtrace() {
    let scratch = Scratch::new();
    let outcome = Transport::Mixed.mpiexec(5).arg(scratch.compile(CRASH)).arg("all").run();
    let outcome = outcome.failure("ranks 0-1, 3-4 at SIGSEGV:\n  stumble (crash.c:12)\n  main (crash.c:43)\nmpiexec: ");
    assert_eq!(outcome.stderr.matches("backtrace of").count(), 2, "{outcome}");
    outcome.failure("backtrace of rank 2 at SIGABRT:");
}

#[test]
fn a_broken_stack_or_heap_gets_a_backtrace_and_keeps_its_status() {
    let scratch = Scratch::new();
    let program = scratch.compile(CRASH);
    for (how, status, frame) in [
        ("null", 139, "stumble (crash.c:12)\n  main (crash.c:51)"),
        ("overflow", 139, "descend (crash.c:16), recursively"),
        ("heap", 134, "free_twice (crash.c:22)"),
        ("smash", 134, "smash (crash.c:28)"),
    ] {
        assert_says(&mpiexec(3).arg(&program).arg(how).run(), status, &["backtrace of rank 0", frame]);
    }
}

#[test]
fn a_claimed_signal_a_forked_child_and_a_singleton_get_no_backtrace() {
    let scratch = Scratch::new();
    let program = scratch.compile(CRASH);
    let claimed = mpiexec(1).arg(&program).arg("claimed").run().failure("exited with status 11");
    assert!(!claimed.stderr.contains("backtrace"), "{claimed}");
    let child = mpiexec(1).arg(&program).arg("child").run();
    assert!(child.status.success() && child.stderr.is_empty(), "{child}");
    let singleton = command(&program).arg("null").run();
    assert!(singleton.status.signal() == Some(11) && singleton.stderr.is_empty(), "{singleton}");
}

/// The second stop is the state that a core file would hold.
#[test]
#[ignore = "outside"]
fn a_rank_dies_where_it_crashed() {
    let scratch = Scratch::new();
    let mut job = mpiexec(1);
    job.args(GDB).args(["-ex", "run", "-ex", "continue", "-ex", "backtrace", "-ex", "print $_siginfo.si_code"]);
    let outcome = job.arg("--args").arg(scratch.compile(CRASH)).arg("null").run();
    let innermost = outcome.stdout.lines().find(|line| line.starts_with("#0"));
    assert!(innermost.is_some_and(|frame| frame.ends_with("crash.c:12")), "{outcome}");
    assert!(outcome.stdout.contains("$1 = 1") && outcome.stderr.contains("backtrace of rank 0"), "{outcome}");
}

#[test]
#[ignore = "outside"]
fn reports_name_python_lines() {
    let scratch = Scratch::new();
    let run = |flags: &[&str], fault| {
        let mut job = mpiexec(2);
        job.args(flags).arg(venv().join("bin/python")).arg(repository().join("tests/programs/debugging/faults.py"));
        job.arg(fault).env("MPI4PY_LIBMPI", Abi::Mpich.library()).current_dir(scratch.path()).run()
    };
    assert_says(&run(&[], "deadlock"), 1, &["ranks 0-1: MPI_Mprobe in deadlock (faults.py:12)\n"]);
    let sides = ["MPI_Irecv_c in overlap (faults.py:17) is still", "MPI_Irecv_c in overlap (faults.py:18) receives"];
    assert_says(&run(&["--check"], "overlap"), 1, &sides);

    run(&["--check", "--profile", "profile.json"], "none").success();
    let profile: Value = serde_json::from_slice(&fs::read(scratch.join("profile.json")).unwrap()).unwrap();
    let probes = profile["call_sites"].as_array().unwrap().iter().find(|it| it["call"] == "MPI_Mprobe").unwrap();
    assert_eq!((&probes["site"], &probes["mpi"]["count"]), (&"exchange (faults.py:26)".into(), &600.into()));
}

#[test]
fn listed_findings_are_passed_over() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/programs/gallery/errors/wrong_pair.c");
    let run = |file| mpiexec(3).arg("--suppressions").arg(file).arg(&program).run();
    let typed =
        "\u{feff}# Known\r\n\r\n\tdiffers  in\u{a0}size *\tMPI_Alltoallv in play (wrong_pair.c:*)  # harmless\r\n";
    let outcome = run(scratch.write("typed", typed));
    assert!(outcome.status.success() && outcome.stderr.is_empty(), "{outcome}");
    run(scratch.write("others", "\n# differs\nMPI_Alltoallv * differs in size\noverlap\n")).failure("found 1 error");
    run(scratch.join("missing")).failure("--suppressions: cannot read");
}

#[test]
#[ignore = "outside"]
fn a_debugger_finds_the_ranks_through_mpir_while_they_wait() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/programs/debugging/attached.c");
    let mut gdb = command(GDB[0]);
    gdb.args(&GDB[1..]).arg("-x").arg(repository().join("tests/programs/debugging/attach.gdb")).arg("--args");
    // The table must name the program, not its wrapper.
    let output = gdb.arg(prefix().join("bin/mpiexec")).args(["-n", "3", "timeout", "60"]).arg(&program).succeed();
    assert!(output.contains("state 1, starter at 1") && output.contains("exited normally"), "{output}");
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for (rank, value) in [0, 42, 0].into_iter().enumerate() {
        let mut lines = output.lines().filter(|line| line.starts_with(&format!("rank {rank} is ")));
        let own = lines.find_map(|line| line.strip_suffix(&format!(" and has {value}"))).expect(&output);
        assert!(output.contains(&format!("{own} on {}, running {}\n", host.trim(), program.display())), "{output}");
    }
}

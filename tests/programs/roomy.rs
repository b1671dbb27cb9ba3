//! The paths of ranks that each have a CPU, with more ranks than this machine may have CPUs.

use starling_tests::{Run, Scratch, command, mpiexec, prefix, repository};

#[test]
fn several_ranks_work_when_each_seems_to_have_a_cpu() {
    let scratch = Scratch::new();
    let shim = scratch.path().join("many_cpus.so");
    let source = repository().join("tests/programs/roomy/many_cpus.c");
    command("cc").args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o"]).arg(&shim).arg(source).succeed();
    let info = command(prefix().join("bin/mpiexec")).arg("--info").env("LD_PRELOAD", &shim).succeed();
    assert!(info.lines().any(|line| line.contains("CPUs") && line.contains(" 8")), "{info}");

    for source in ["coll/words", "coll/mixed_paths", "coll/stages", "p2p/exchanges", "p2p/sizes"] {
        let program = scratch.compile(format!("c_tests/{source}.c"));
        for (ranks, threaded_rank) in [(3, "1"), (3, "-1"), (4, "-1")] {
            let mut job = mpiexec(ranks);
            job.args(["--bind-to", "none"]).arg(&program);
            job.env("LD_PRELOAD", &shim).env("THREADED_RANK", threaded_rank).succeed();
        }
    }
}

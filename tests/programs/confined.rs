//! The C tests in tight surroundings: with no usable `/dev/shm`, and under valgrind.

use starling_tests::{Run, Scratch, Transport, command, mpiexec, prefix};

#[test]
#[ignore = "outside"]
fn shared_memory_needs_no_dev_shm() {
    let scratch = Scratch::new();
    for source in ["c_tests/p2p/sizes.c", "c_tests/rma/windows.c"] {
        let program = scratch.compile(source);
        for options in ["size=64k", "ro"] {
            let mut job = command("unshare");
            job.args(["--mount", "sh", "-c", r#"mount -t tmpfs -o "$0" tmpfs /dev/shm && exec "$@""#, options]);
            job.arg(prefix().join("bin/mpiexec")).args(["-n", "3"]).arg(&program).succeed();
        }
    }
}

fn check_under_valgrind(transport: Transport, sources: &[&str]) {
    for source in sources {
        let scratch = Scratch::new();
        let mut job = transport.mpiexec(2);
        job.args([
            "valgrind",
            "--quiet",
            "--error-exitcode=99",
            "--leak-check=full",
            "--errors-for-leak-kinds=definite",
        ]);
        job.arg("--show-leak-kinds=definite").arg(scratch.compile(format!("c_tests/{source}.c")));
        job.current_dir(scratch.path()).run_for(300).success();
    }
}

#[test]
#[ignore = "outside"]
fn valgrind_finds_nothing_over_shared_memory() {
    check_under_valgrind(
        Transport::Sm,
        &["p2p/modes", "comm/inter", "datatype/constructors", "rma/windows", "file/pointers"],
    );
}

#[test]
#[ignore = "outside"]
fn one_rank_alone_can_run_under_valgrind() {
    let scratch = Scratch::new();
    let program = scratch.compile("c_tests/p2p/modes.c");
    let mut job = mpiexec(1);
    job.args(["valgrind", "--quiet"]).arg(&program).args([":", "-n", "1"]).arg(&program);
    job.run_for(300).success();
}

#[test]
#[ignore = "outside"]
fn valgrind_finds_nothing_over_tcp() {
    check_under_valgrind(Transport::Tcp, &["p2p/completion", "coll/requests", "dynamic/ports"]);
}

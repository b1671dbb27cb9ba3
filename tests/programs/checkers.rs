//! The sanitizers and Valgrind report nothing in a correct program, and still find the faults of a wrong one.

use starling_tests::{Abi, Run, Scratch, Transport, command, compiling, mpiexec, repository};
use std::path::PathBuf;

const RECEIVED: &str = "tests/programs/checkers/received.c";
const FAULTY: &str = "tests/programs/checkers/faulty.c";
/// The sanitizers do not cope with every layout of memory.
const FIXED_LAYOUT: [&str; 2] = ["setarch", "--addr-no-randomize"];
const VALGRIND: [&str; 3] = ["valgrind", "--quiet", "--error-exitcode=99"];

fn sanitized(scratch: &Scratch, abi: Abi, sanitizer: &str, source: &str) -> PathBuf {
    let program = scratch.join(sanitizer);
    let mut compiler = abi.wrapper("mpicc");
    compiling(&mut compiler, &repository().join(source), &program).arg(format!("-fsanitize={sanitizer}")).succeed();
    program
}

fn assert_clean(sanitizer: &str, sources: &[&str]) {
    for source in sources {
        let scratch = Scratch::new();
        let program = sanitized(&scratch, Abi::Standard, sanitizer, &format!("c_tests/{source}.c"));
        for transport in [Transport::Sm, Transport::Mixed] {
            transport.mpiexec(3).args(FIXED_LAYOUT).arg(&program).current_dir(scratch.path()).run_for(120).success();
        }
    }
}

#[test]
#[ignore = "outside"]
fn address_and_leak_sanitizers_report_nothing() {
    assert_clean("address", &["p2p/modes", "coll/requests", "rma/windows", "comm/sessions", "file/progress"]);
    assert_clean("leak", &["comm/threads"]);
}

#[test]
#[ignore = "outside"]
fn thread_sanitizer_reports_nothing() {
    assert_clean("thread", &["p2p/threads", "comm/threads", "environment/any_thread", "rma/windows", "dynamic/ports"]);
}

#[test]
#[ignore = "outside"]
fn sanitizers_report_nothing_in_a_program_built_for_another_library() {
    for (abi, sanitizer) in Abi::OLDER.into_iter().flat_map(|abi| ["address", "leak", "thread"].map(|it| (abi, it))) {
        let scratch = Scratch::new();
        let program = sanitized(&scratch, abi, sanitizer, RECEIVED);
        Transport::Mixed.mpiexec(3).args(FIXED_LAYOUT).arg(&program).succeed();
        mpiexec(2).args(["--abi", abi.name()]).args(FIXED_LAYOUT).arg(&program).succeed();
    }
}

#[test]
#[ignore = "outside"]
fn a_preloaded_sanitizer_reports_nothing() {
    let scratch = Scratch::new();
    let program = scratch.compile_for(Abi::Mpich, RECEIVED);
    for library in ["libasan.so", "liblsan.so", "libtsan.so"] {
        let preload = format!("LD_PRELOAD={}", command("cc").arg(format!("-print-file-name={library}")).succeed());
        mpiexec(2).args(FIXED_LAYOUT).args(["env", preload.trim()]).arg(&program).succeed();
    }
}

#[test]
#[ignore = "outside"]
fn valgrind_sees_received_data_as_defined() {
    let scratch = Scratch::new();
    let program = scratch.compile(RECEIVED);
    for (transport, ranks) in [(Transport::Sm, 2), (Transport::Sm, 3), (Transport::Mixed, 3)] {
        let outcome = transport.mpiexec(ranks).args(VALGRIND).arg(&program).arg("padding").run_for(300);
        assert!(outcome.status.success() && outcome.stderr.is_empty(), "{outcome}");
    }
}

#[test]
#[ignore = "outside"]
fn the_faults_of_the_program_are_still_found() {
    let scratch = Scratch::new();
    for (sanitizer, fault, report) in [("thread", "race", "global 'counter'"), ("address", "leak", "Direct leak")] {
        let program = sanitized(&scratch, Abi::Standard, sanitizer, FAULTY);
        mpiexec(1).args(FIXED_LAYOUT).arg(program).arg(fault).run().failure(report);
    }
    mpiexec(1).args(VALGRIND).arg(scratch.compile(FAULTY)).arg("undefined").run().failure("uninitialised value");
}

//! C++ programs built for the other libraries, and processes that end up with two libraries.

use starling_tests::{Abi, Run, Scratch, command, conda, mpiexec, repository};
use std::path::PathBuf;
use std::process::Command;

const ALL_IS_WELL: &str = "all is well\n";

fn build(scratch: &Scratch, mut compiler: Command, source: &str) -> PathBuf {
    let program = scratch.join("program");
    compiler.arg("-Wl,-z,now,--no-as-needed").arg(repository().join("tests/cxx").join(source)).arg("-o").arg(&program);
    compiler.envs([("OMPI_CXX", "g++"), ("MPICH_CXX", "g++")]).succeed();
    program
}

#[test]
#[ignore = "outside"]
fn calling_the_c_interface() {
    let from_conda = ["openmpi", "mpich4", "mpich"].map(|name| {
        let mut wrapper = command(conda(name).join("bin/mpicxx"));
        wrapper.arg(format!("-Wl,-rpath,{}/lib", conda(name).display()));
        wrapper
    });
    for compiler in Abi::ALL.map(|abi| abi.wrapper("mpicxx")).into_iter().chain(from_conda) {
        let scratch = Scratch::new();
        let outcome = mpiexec(3).arg(build(&scratch, compiler, "c_interface.cc")).run();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), (ALL_IS_WELL, ""), "{outcome}");
    }
}

#[test]
#[ignore = "outside"]
fn the_bindings_of_open_mpi_are_refused() {
    let scratch = Scratch::new();
    let program = build(&scratch, Abi::OpenMpi.wrapper("mpicxx"), "bindings.cc");
    mpiexec(3).arg(&program).run().failure("uses Open MPI's C++ bindings");
    // With only the C library replaced, Debian's own C++ library does the rest.
    let preload = format!("LD_PRELOAD={}", Abi::OpenMpi.library().display());
    let preloaded = || {
        let mut job = mpiexec(3);
        job.args(["--abi", "none", "-x", &preload]).arg(&program);
        job
    };
    assert_eq!(preloaded().succeed(), ALL_IS_WELL);
    preloaded().arg("callback").run().failure("C++ bindings");
}

#[test]
#[ignore = "outside"]
fn the_bindings_of_mpich_run_without_callbacks() {
    let scratch = Scratch::new();
    let program = build(&scratch, Abi::Mpich.wrapper("mpicxx"), "bindings.cc");
    assert_eq!(mpiexec(3).arg(&program).succeed(), ALL_IS_WELL);
    mpiexec(3).arg(&program).arg("callback").run().failure("no callbacks through the C++ bindings");
}

#[test]
#[ignore = "outside"]
fn a_second_library_is_named() {
    let scratch = Scratch::new();
    let program = build(&scratch, Abi::Mpich.wrapper("mpicxx"), "c_interface.cc");
    let outcome = command(program).env("LD_PRELOAD", Abi::OpenMpi.library()).run().failure("more than one MPI library");
    assert!(["libmpi.so.40", "libmpich.so.12"].iter().all(|name| outcome.stderr.contains(name)), "{outcome}");
}

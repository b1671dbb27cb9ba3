//! The ranks of a program that keeps its own MPI library are one job, or the job stops and says why.

use super::{MEMBER, assert_none_survives, members, sorted};
use starling_tests::{Abi, Cluster, Run, Scratch, command, compiling, conda, isolated, prefix, repository};
use std::path::PathBuf;
use std::process::Command;

const PORTABLE: &str = "tests/programs/launching/portable.c";

fn mpiexec_with(words: &str) -> Command {
    let mut launcher = isolated(prefix().join("bin/mpiexec"));
    launcher.args(words.split_whitespace());
    launcher
}

/// Builds `portable.c` with the headers in `include`, and these flags for the linker.
fn build(scratch: &Scratch, include: PathBuf, linking: &[&str]) -> PathBuf {
    let program = scratch.join("portable");
    compiling(&mut command("cc"), &repository().join(PORTABLE), &program)
        .arg("-I")
        .arg(include)
        .args(linking)
        .succeed();
    program
}

fn build_static_mpich(scratch: &Scratch) -> PathBuf {
    let include = format!("/usr/include/{}-linux-gnu/mpich", std::env::consts::ARCH);
    build(scratch, include.into(), &["-l:libmpich.a", "-lhwloc", "-lucp", "-lucs", "-lm"])
}

fn build_with_conda(scratch: &Scratch, environment: &str) -> PathBuf {
    let lib = conda(environment).join("lib").display().to_string();
    build(scratch, conda(environment).join("include"), &["-L", &lib, "-lmpi", &format!("-Wl,-rpath,{lib}")])
}

#[test]
#[ignore = "outside"]
fn a_static_mpich_program_is_one_job() {
    let scratch = Scratch::new();
    let (program, ours) = (build_static_mpich(&scratch), scratch.compile(MEMBER));
    assert_eq!(sorted(mpiexec_with("-n 3").arg(&program).succeed()), members(&[3]));
    let two_apps = mpiexec_with("-n 1").arg(&program).args([":", "-n", "1"]).arg(&program).succeed();
    assert_eq!(sorted(two_apps), ["0/2 app 0 among 2", "1/2 app 1 among 2"]);
    let in_turn = mpiexec_with("-n 2 sh -c").arg(r#""$1" && "$0" && "$1""#).args([&program, &ours]).succeed();
    assert_eq!(sorted(in_turn), sorted(vec![members(&[2]).join("\n"); 3].join("\n")));

    let cluster = Cluster::start();
    assert_eq!(sorted(cluster.mpiexec().args(["--host", "a:2,b"]).arg(&program).succeed()), members(&[2, 1]));
}

#[test]
#[ignore = "outside"]
fn a_static_mpich_job_that_cannot_go_on_ends() {
    let scratch = Scratch::new();
    let program = build_static_mpich(&scratch);
    assert_eq!(mpiexec_with("-n 3").arg(&program).arg("abort").run().failure("rank 2").status.code(), Some(7));
    mpiexec_with("-n 3").arg(&program).arg("leave").run().failure("rank 2 exited without calling MPI_Finalize");
    let mixed = mpiexec_with("-n 1").arg(scratch.compile(MEMBER)).args([":", "-n", "1"]).arg(&program).run();
    mixed.failure("rank 1 has an MPI library of its own");
    assert_none_survives(&program);
}

#[test]
#[ignore = "outside"]
fn later_mpich_releases_are_one_job_too() {
    for environment in ["mpich4", "mpich"] {
        let scratch = Scratch::new();
        let output = mpiexec_with("-n 3 --abi none").arg(build_with_conda(&scratch, environment)).succeed();
        assert_eq!(sorted(output), members(&[3]), "{environment}");
    }
}

#[test]
#[ignore = "outside"]
fn ranks_that_keep_their_open_mpi_stop_and_say_why() {
    let scratch = Scratch::new();
    for program in [scratch.compile_for(Abi::OpenMpi, PORTABLE), build_with_conda(&scratch, "openmpi")] {
        let outcome = mpiexec_with("-n 2 --abi none").arg(program).run();
        assert_eq!(outcome.failure("cannot join ranks that keep their own Open MPI").stdout, "");
    }
}

//! Programs that were linked with another MPI library run on ours, however they come by that library.

use super::{MEMBER, members, mpiexec_with, sorted};
use starling_tests::{Abi, Run, Scratch, command, compiling, mpiexec, prefix, repository};
use std::path::PathBuf;

const HOST: &str = "tests/programs/launching/host.c";

/// Builds `member.c` with an RPATH to a library of the ABI's name that is not ours.
fn build_with_rpath(scratch: &Scratch, abi: Abi, flags: &[&str]) -> PathBuf {
    let decoy = scratch.join(abi.library().file_name().unwrap());
    command("cc").args(["-shared", "-xc", "/dev/null", "-o"]).arg(decoy).succeed();
    let program = scratch.join(format!("{}{}", abi.name(), flags.concat()));
    let mut compiler = abi.wrapper("mpicc");
    compiler.arg(format!(
        "-Wl,--disable-new-dtags,-rpath,{}:/usr/lib/{}-linux-gnu",
        scratch.path().display(),
        std::env::consts::ARCH
    ));
    compiling(&mut compiler, &repository().join(MEMBER), &program).args(flags).succeed();
    program
}

fn is_redirected(abi: Abi) {
    let scratch = Scratch::new();
    let program = build_with_rpath(&scratch, abi, &[]);
    assert_eq!(sorted(mpiexec(3).arg(&program).succeed()), members(&[3]));
    let with_ours_as_argument = mpiexec(2).arg(&program).arg(scratch.compile(MEMBER)).succeed();
    assert_eq!(sorted(with_ours_as_argument), sorted([members(&[2]), members(&[1])].concat().join("\n")));
    let wrapper = r#"LD_LIBRARY_PATH=${0%/*} exec "$0""#;
    assert_eq!(sorted(mpiexec(2).args(["sh", "-c", wrapper]).arg(&program).succeed()), members(&[2]));
    assert_eq!(sorted(mpiexec(2).args(["--abi", abi.name()]).arg(&program).succeed()), members(&[2]));

    let (plugin, host) = (build_with_rpath(&scratch, abi, &["-shared", "-fPIC"]), scratch.join("host"));
    compiling(&mut command("cc"), &repository().join(HOST), &host).succeed();
    assert_eq!(sorted(mpiexec(2).arg(&host).arg(&plugin).succeed()), members(&[2]));

    let indirect = scratch.join("indirect");
    command("cc").arg(&plugin).args(["-Wl,--allow-shlib-undefined", "-o"]).arg(&indirect).succeed();
    assert_eq!(sorted(mpiexec(2).arg(&indirect).succeed()), members(&[2]));
}

#[test]
fn the_standard_abi_is_redirected() {
    is_redirected(Abi::Standard);
}

#[test]
#[ignore = "outside"]
fn the_older_abis_are_redirected() {
    Abi::OLDER.into_iter().for_each(is_redirected);
}

#[test]
#[ignore = "outside"]
fn valgrind_has_no_complaint_about_the_redirection() {
    let scratch = Scratch::new();
    for abi in [Abi::Standard, Abi::Mpich] {
        let mut job = mpiexec_with("-n 1 valgrind --error-exitcode=9 --leak-check=full");
        assert_eq!(sorted(job.arg(scratch.compile_for(abi, MEMBER)).succeed()), members(&[1]));
    }
}

#[test]
#[ignore = "outside"]
fn a_sanitizer_has_room_for_its_thread_local_storage() {
    let scratch = Scratch::new();
    let program = build_with_rpath(&scratch, Abi::Mpich, &["-fsanitize=thread"]);
    // ThreadSanitizer does not cope with every layout of memory.
    let output = mpiexec_with("-n 2 setarch --addr-no-randomize").arg(program).succeed();
    assert_eq!(sorted(output), members(&[2]));
}

#[test]
fn a_moved_installation_with_a_space_in_its_name_uses_its_own_libraries() {
    let scratch = Scratch::new();
    let moved = scratch.join("a b");
    command("cp").arg("-a").arg(prefix()).arg(&moved).succeed();
    let show = r#"grep -o '/.*libmpi_abi.*' /proc/$PPID/maps | sort -u"#;
    for abi in ["auto", "standard"] {
        let output = command(moved.join("bin/mpirun"))
            .args(["-n", "1", "--abi", abi])
            .arg(scratch.compile(MEMBER))
            .arg(show)
            .succeed();
        assert_eq!(
            output,
            format!("0/1 app 0 among 1\n{}/lib/libmpi_abi.so.1\n", moved.canonicalize().unwrap().display())
        );
    }
}

#[test]
fn the_loader_is_left_alone_where_it_needs_no_help() {
    let scratch = Scratch::new();
    let member = scratch.compile(MEMBER);
    mpiexec(1).arg(&member).arg(r#"test -z "$LD_AUDIT""#).succeed();
    assert!(!mpiexec_with("-n 1 --abi none env").succeed().contains("LD_AUDIT"));
}

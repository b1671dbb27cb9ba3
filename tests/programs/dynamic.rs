//! Jobs that were started apart, or without `mpiexec`, or that spawn on other hosts.

use starling_tests::{Cluster, Outcome, Run, Scratch, command, mpiexec};
use std::path::Path;
use std::thread;

const RENDEZVOUS: &str = "tests/programs/dynamic/rendezvous.c";

/// A server of 2 ranks and a client without a launcher, which aborts unless the ending is `free`.
fn meet(program: &Path, ending: &str) -> (Outcome, Outcome) {
    let name = program.as_os_str();
    thread::scope(|scope| {
        let server = scope.spawn(|| mpiexec(2).arg(program).arg("serve").arg(name).arg(ending).run());
        let client = command(program).arg("call").arg(name).arg(ending).run();
        (server.join().unwrap(), client)
    })
}

#[test]
fn separate_jobs_find_each_other_by_name_and_a_port_ends_with_its_job() {
    let scratch = Scratch::new();
    let program = scratch.compile(RENDEZVOUS);
    let (server, client) = meet(&program, "free");
    client.success();
    mpiexec(2).arg(&program).args(["knock", &server.success()]).succeed();
}

#[test]
fn an_abort_ends_a_connected_job() {
    let scratch = Scratch::new();
    meet(&scratch.compile(RENDEZVOUS), "abort").0.failure("of a connected job");
}

#[test]
fn an_abort_spares_a_disconnected_job() {
    let scratch = Scratch::new();
    let (server, client) = meet(&scratch.compile(RENDEZVOUS), "part");
    assert_eq!(client.status.code(), Some(9));
    server.success();
}

#[test]
fn a_program_without_a_launcher_spawns() {
    let scratch = Scratch::new();
    for source in ["c_tests/dynamic/spawn.c", "c_tests/dynamic/spawn_errors.c", "c_tests/dynamic/universe.c"] {
        command(scratch.compile(source)).current_dir(scratch.path()).succeed();
    }
}

#[test]
#[ignore = "outside"]
fn a_job_on_one_host_spawns_on_the_others() {
    let (scratch, cluster) = (Scratch::new(), Cluster::start());
    let program = scratch.compile("c_tests/dynamic/family.c");
    cluster.mpiexec().args(["--host", "a:3,b,c", "-n", "3"]).arg(program).succeed();
}

#[test]
#[ignore = "outside"]
fn hints_send_the_children_of_a_job_of_one_host_to_others() {
    let (scratch, cluster) = (Scratch::new(), Cluster::start());
    let (program, file) = (scratch.compile("tests/programs/dynamic/placed.c"), scratch.write("hosts", "c\nb\n"));
    let file = file.to_str().unwrap();
    let hints = [["host", "localhost"], ["hosts", "b,a"], ["hostfile", file], ["add-host", "c"], ["pernode", "true"]];
    let mut job = cluster.mpiexec();
    job.args(["-n", "3"]).arg(&program).args(hints.as_flattened()).args(["add-hostfile", file, "rankfile", file]);
    let output = job.succeed();
    assert!(output.starts_with("a a\nb a\nc b\nc c\na c\nc b\n") && output.contains("SPAWN"), "{output}");

    let mut alone = cluster.on("a", &program);
    assert_eq!(alone.env("PBS_NODEFILE", file).args(["wdir", "/"]).succeed(), "c b\n");
}

//! Jobs that other libraries' launchers and Slurm start.

use super::{FAULT, MEMBER, assert_none_survives, members, sorted};
use starling_tests::{Abi, Cluster, Run, Scratch, command, conda, isolated, prefix};
use std::path::Path;
use std::process::Command;

/// `launch` gives a command that starts three ranks of whatever follows, here or on hosts of these sizes.
fn is_joined(launch: impl Fn() -> Command, hosts: &[usize], abis: &[Abi]) {
    let scratch = Scratch::new();
    let job = |program: &Path, setting: &str| {
        let mut job = launch();
        job.arg("env").arg(format!("LD_AUDIT={}", prefix().join("lib/libstarling_redirect.so").display()));
        job.args(setting.split_whitespace()).arg(program);
        job
    };
    for &abi in abis {
        assert_eq!(sorted(job(&scratch.compile_for(abi, MEMBER), "").succeed()), members(hosts), "{abi:?}");
    }
    let member = scratch.compile(MEMBER);
    let mut parent = job(&member, "STARLING_BTL=tcp");
    parent.arg(format!(
        "{0} && {1} --host localhost -n 2 {0}",
        member.display(),
        prefix().join("bin/mpiexec").display()
    ));
    assert_eq!(sorted(parent.succeed()), sorted([members(hosts), members(&[1]), members(&[2])].concat().join("\n")));
    let quick_exit = scratch.compile("tests/programs/launching/quick_exit.c");
    assert_eq!(job(&quick_exit, "").succeed(), "report\n");
    assert_eq!(job(&quick_exit, "STARLING_BTL=tcp").arg("session").succeed(), "report\n");
    let fault = scratch.compile(FAULT);
    job(&fault, "").arg("abort").run().failure("rank 2");
    assert_none_survives(&fault);
}

fn is_joined_on_one_host(launcher: impl AsRef<Path>, flags: &str) {
    let launch = || {
        let mut launch = isolated(launcher.as_ref());
        launch.args(flags.split_whitespace()).args(["-n", "3"]);
        launch
    };
    is_joined(launch, &[3], &Abi::ALL);
}

#[test]
#[ignore = "outside"]
fn hydra_shows_the_message_of_every_abort() {
    let scratch = Scratch::new();
    let fault = scratch.compile(FAULT);
    // Hydra may hear of the abort before it has read the pipe.
    for _ in 0..50 {
        isolated("mpiexec.mpich").args(["-n", "3"]).arg(&fault).arg("abort").run().failure("rank 2");
    }
}

#[test]
#[ignore = "outside"]
fn debians_open_mpi() {
    is_joined_on_one_host("mpiexec.openmpi", "--allow-run-as-root --oversubscribe");
}

#[test]
#[ignore = "outside"]
fn debians_mpich() {
    is_joined_on_one_host("mpiexec.mpich", "");
}

#[test]
#[ignore = "outside"]
fn open_mpi_5() {
    is_joined_on_one_host(conda("openmpi").join("bin/mpiexec"), "--allow-run-as-root --oversubscribe");
}

#[test]
#[ignore = "outside"]
fn mpich_5() {
    is_joined_on_one_host(conda("mpich").join("bin/mpiexec"), "");
}

#[test]
#[ignore = "outside"]
fn intel_mpi() {
    is_joined_on_one_host(conda("intel").join("bin/mpiexec.hydra"), "");
}

#[test]
#[ignore = "outside"]
fn hydra_across_hosts() {
    let cluster = Cluster::start();
    let launch = || {
        let mut hydra = cluster.on("a", "mpiexec.mpich");
        hydra.args(["-hosts", "a:1,b:2", "-n", "3"]);
        hydra
    };
    is_joined(launch, &[1, 2], &[Abi::Standard]);
}

#[test]
#[ignore = "outside"]
fn slurm() {
    let cluster = Cluster::with_slurm();
    let srun = |flags: &str| {
        let mut srun = cluster.on("a", "srun");
        srun.args(flags.split_whitespace()).args(["-n", "3"]);
        srun
    };
    for protocol in ["pmi2", "pmix"] {
        is_joined(|| srun(&format!("--mpi={protocol} -N 1")), &[3], &Abi::ALL);
        is_joined(|| srun(&format!("--mpi={protocol} -N 2")), &[2, 1], &[]);
    }
    let scratch = Scratch::new();
    let member = scratch.compile(MEMBER);
    srun("--mpi=none").arg(&member).run().failure("give srun --mpi=pmi2 or --mpi=pmix");

    let mut allocation = cluster.on("a", "salloc");
    allocation.args(["-N", "3", "--ntasks-per-node", "2"]).arg(prefix().join("bin/mpiexec")).arg(&member);
    assert_eq!(sorted(allocation.env("STARLING_SSH", "false").succeed()), members(&[2, 2, 2]));
}

#[test]
#[ignore = "outside"]
fn what_the_user_has_set_for_srun_does_not_reach_the_agents() {
    let (cluster, scratch) = (Cluster::with_slurm(), Scratch::new());
    let mut job = cluster.on("a", "salloc");
    job.args(["-N", "2", "--ntasks-per-node", "2", "env", "SLURM_LABELIO=1", "SLURM_UNBUFFEREDIO=1"]);
    job.args(["SLURM_STDINMODE=none", "SLURM_STDOUTMODE=none", "SLURM_SRUN_MULTI=1", "SLURM_BCAST=/run/copy"]);
    job.args(["SLURM_EXCLUSIVE=1", "SLURM_HINT=nomultithread", "SLURM_DISTRIBUTION=arbitrary", "SRUN_CPUS_PER_TASK=9"]);
    job.args(["SLURM_EPILOG=/bin/echo", "SLURM_PROLOG=/bin/echo", "SLURM_DEBUG=1", "SLURM_EXPORT_ENV=NONE"]);
    job.arg(prefix().join("bin/mpiexec")).arg(scratch.compile(MEMBER));
    assert_eq!(sorted(job.env("STARLING_SSH", "false").succeed()), members(&[2, 2]));
}

#[test]
fn one_of_several_ranks_never_runs_alone() {
    let scratch = Scratch::new();
    let member = scratch.compile(MEMBER);
    for (variables, message) in [
        ("PMI_FD=99 PMI_RANK=1 PMI_SIZE=2", "the descriptor in PMI_FD is not open"),
        ("OMPI_COMM_WORLD_SIZE=4", "OMPI_COMM_WORLD_SIZE=4 says that this process is one of several ranks"),
        ("SLURM_STEP_NUM_TASKS=2", "give srun --mpi=pmi2 or --mpi=pmix"),
        ("PALS_RANKID=1 PMI_RANK=1 PMI_CONTROL_PORT=1", "PALS_RANKID=1 says that this process is one of several"),
        ("PALS_RANKID=0 PMI_RANK=0 PMI_CONTROL_PORT=1", "PALS_RANKID=0 says that this process may be one of several"),
        ("PALS_RANKID=0 PALS_LOCAL_SIZE=2", "PALS_LOCAL_SIZE=2 says"),
        ("ALPS_APP_PE=0", "ALPS_APP_PE=0 says"),
        ("MV2_COMM_WORLD_SIZE=2", "start the job with Starling's mpiexec"),
        ("PMI_RANK=3", "PMI_RANK=3 says"),
    ] {
        command("env").args(variables.split(' ')).arg(&member).run().failure(message);
    }
    for variables in ["SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=8", "PALS_RANKID=0 PMI_SIZE=1"] {
        assert_eq!(sorted(command("env").args(variables.split(' ')).arg(&member).succeed()), members(&[1]));
    }
}

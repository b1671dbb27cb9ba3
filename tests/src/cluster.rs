//! Three hosts made of namespaces. They share the file system, and nothing else can reach them. Needs root.

use crate::places::{prefix, repository};
use crate::run::command;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// Hosts `a`, `b` and `c` are 10.9.0.1 to 10.9.0.3 on `eth0`, and each runs `sshd`. Dropping it ends all that runs there.
pub struct Cluster(Child);

impl Cluster {
    pub fn start() -> Cluster {
        Cluster::start_with(&[])
    }

    /// Each host is also a Slurm node of 4 CPUs.
    pub fn with_slurm() -> Cluster {
        Cluster::start_with(&["slurm"])
    }

    fn start_with(services: &[&str]) -> Cluster {
        let mut unshare = command("unshare");
        unshare.args(["--net", "--pid", "--mount-proc", "--kill-child"]).arg(repository().join("tests/src/cluster.sh"));
        let mut cluster = Cluster(unshare.args(services).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let first_line = BufReader::new(cluster.0.stdout.as_mut().unwrap()).lines().next();
        assert_eq!(first_line.map(Result::unwrap).as_deref(), Some("ready"), "the cluster did not start");
        cluster
    }

    /// The command starts in `/`.
    pub fn on(&self, host: &str, program: impl AsRef<OsStr>) -> Command {
        let namespaces = format!("/proc/{}/ns", self.0.id());
        let mut enter = command("nsenter");
        enter.args([format!("--mount={namespaces}/mnt"), format!("--pid={namespaces}/pid_for_children")]);
        enter.arg("nsenter");
        enter.args([format!("--net=/run/netns/{host}"), format!("--uts=/run/uts/{host}")]).arg(program);
        enter
    }

    /// Our `mpiexec` on host `a`.
    pub fn mpiexec(&self) -> Command {
        self.on("a", prefix().join("bin/mpiexec"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // `wait` first closes the script's input.
        self.0.wait().unwrap();
    }
}

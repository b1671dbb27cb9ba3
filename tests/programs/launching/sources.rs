//! Where the hosts and the way to log in come from. A script stands in for `ssh`, and runs everything here.

use super::{mpiexec_with, sorted};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use starling_tests::{Outcome, Run, Scratch};
use std::fs;
use std::os::unix::fs::PermissionsExt;

/// Tells the ranks its name, its options and the host.
const LOGIN: &str = r#"#!/bin/sh
export LOGIN="${0##*/}"
while [ $# -gt 2 ]; do LOGIN="$LOGIN $1" && shift; done
THERE=$1 exec sh -c "$2"
"#;

struct Site(Scratch);

impl Site {
    fn new() -> Site {
        let scratch = Scratch::new();
        let programs = [("where", "#!/bin/sh\necho ${THERE-here}$MARK"), ("how", "#!/bin/sh\necho $LOGIN")];
        for (name, text) in programs.into_iter().chain([("ssh", LOGIN), ("other", LOGIN)]) {
            fs::set_permissions(scratch.write(name, text), fs::Permissions::from_mode(0o755)).unwrap();
        }
        scratch.write("lines", "n1\nn2\nn1\nn2\nn3\n");
        scratch.write("slots", "n4 slots=2\nn5:1\n");
        scratch.write("queues", "n1 2 all.q@n1 UNDEFINED\nn2 1 all.q@n2 0,1\nn1 1 long.q@n1 <NULL>\n");
        scratch.write("comments", "# no hosts yet\n");
        scratch.write("ranks", "rank 2=n6 slot=0\r\nrank 0=+n1 slot=0:0\r\n# last\r\nrank\u{a0}1 = +n0\tslot=0");
        Site(scratch)
    }

    /// `variables` are like `A=1;B=2`.
    fn run(&self, variables: &str, words: &str) -> Outcome {
        let mut job = mpiexec_with(&format!("-l {words}"));
        job.env("PATH", format!("{}:{}", self.0.path().display(), std::env::var("PATH").unwrap()));
        job.envs(variables.split(';').filter_map(|it| it.split_once('='))).current_dir(self.0.path()).run()
    }

    /// What the ranks print, in their order.
    fn said(&self, variables: &str, words: &str) -> String {
        let lines = sorted(self.run(variables, words).success());
        lines.iter().map(|line| line.split_once(' ').unwrap().1).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn hosts_come_from_batch_systems_and_default_files() {
    let site = Site::new();
    for (variables, flags, hosts) in [
        ("PBS_NODEFILE=lines", "", "n1 n1 n2 n2 n3"),
        ("PBS_NODEFILE=lines", "--map-by node -n 4", "n1 n2 n3 n1"),
        ("PBS_NODEFILE=lines", "-ppn 1", "n1 n2 n3"),
        ("LSB_MCPU_HOSTS=n1 1 n2 2 ;LSB_DJOB_HOSTFILE=lines", "", "n1 n2 n2"),
        ("LSB_DJOB_HOSTFILE=lines", "-n 3", "n1 n1 n2"),
        ("PE_HOSTFILE=queues", "", "n1 n1 n1 n2"),
        ("HYDRA_HOST_FILE=slots;PBS_NODEFILE=lines", "", "n4 n4 n5"),
        ("I_MPI_HYDRA_HOST_FILE=slots", "", "n4 n4 n5"),
        ("OMPI_MCA_orte_default_hostfile=slots", "", "n4 n4 n5"),
        ("PRTE_MCA_prte_default_hostfile=slots", "", "n4 n4 n5"),
        ("OMPI_MCA_orte_default_hostfile=slots;PE_HOSTFILE=queues", "-n 1", "n1"),
        ("OMPI_MCA_orte_default_hostfile=comments", "-n 1", "here"),
        ("OMPI_MCA_orte_default_hostfile=slots", "--mca orte_default_hostfile none -n 1", "here"),
        ("OMPI_MCA_orte_default_dash_host=n6,n7;OMPI_MCA_orte_set_default_slots=2", "", "n6 n6 n7 n7"),
        ("OMPI_MCA_rmaps_base_mapping_policy=node", "--hostfile slots", "n4 n5 n4"),
        ("HYDRA_HOST_FILE=lines", "--default-hostfile slots", "n4 n4 n5"),
        ("HYDRA_HOST_FILE=missing", "--host n6", "n6"),
        ("", "--hostfile lines --rank-by node -n 4", "n1 n2 n1 n2"),
        ("", "--hostfile slots --rankfile ranks", "n5 n4 n6"),
        ("", "--hostfile slots -rf ranks -n 1 where : -n 1", "n5 n4"),
        ("", "--hostfile slots --map-by rankfile:FILE=ranks", "n5 n4 n6"),
        ("OMPI_MCA_orte_rankfile=ranks", "--host n1,n1,n2", "n2 n1 n6"),
        ("", "--hostfile lines --map-by seq", "n1 n2 n1 n2 n3"),
        ("", "--hostfile slots --mca rmaps seq", "n4 n5"),
        ("", "--hostfile lines --map-by seq -n 1 where : -n 2", "n1 n2 n1"),
        ("", "--hostfile slots --map-by seq:FILE=lines -n 3", "n1 n2 n1"),
        ("PBS_NODEFILE=lines", "--map-by seq --host n2:4,n1,n2", "n2 n1 n2"),
        ("", "--hostfile slots --bynode", "n4 n5 n4"),
        ("", "--hostfile slots -rr", "n4 n5 n4"),
        ("", "--hostfile slots --bynode --byslot --nooversubscribe", "n4 n4 n5"),
        ("", "--host n1,n2 -grr 2 -n 5", "n1 n1 n2 n2 n1"),
        ("", "--host localhost,n1 --nolocal", "n1"),
        ("PBS_NODEFILE=lines", "-rmk user -n 1", "here"),
        ("", "--hostfile lines -n 1 where : --hostfile slots", "n1 n4 n4 n5"),
    ] {
        assert_eq!(site.said(variables, &format!("{flags} where")), hosts, "{variables} {flags}");
    }
}

#[test]
fn without_a_count_a_bare_host_gets_a_rank_for_each_of_its_cpus() {
    let (site, cpus) = (Site::new(), std::thread::available_parallelism().unwrap().get());
    site.0.write("bare", "n1\nn2 slots=1 port=2222\n");
    assert_eq!(site.said("", "--hostfile bare where").matches("n1").count(), cpus);
    assert_eq!(site.said("", "-f bare where"), "n1 n2");
    assert_eq!(site.said("STARLING_SSH=ssh", "--hostfile bare -n 2 how"), "ssh ssh -p 2222");
    site.run("STARLING_SSH=false", "--hostfile bare where").failure("cannot reach host n1");
}

#[test]
fn each_host_counts_its_own_parts() {
    let (site, cpus) = (Site::new(), sched_getaffinity(Pid::this()).unwrap());
    let cpus: Vec<_> = (0..CpuSet::count()).filter(|&cpu| cpus.is_set(cpu).unwrap()).collect();
    site.0.write("other", format!("#!/bin/sh\nexec taskset -c {} ssh \"$@\"", cpus[0]));
    let hosts = site.said("STARLING_SSH=other", "--host n1,localhost --map-by ppr:2:hwthread where");
    assert_eq!((hosts.matches("n1").count(), hosts.matches("here").count()), (2, 2 * cpus.len()));
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let site = Site::new();
    site.run("PBS_NODEFILE=missing", "where").failure("PBS_NODEFILE: missing: No such file");
    site.run("LSB_MCPU_HOSTS=n1", "where").failure("LSB_MCPU_HOSTS: \"n1\" has no number of slots");
    site.run("", "--hostfile slots --map-by seq -n 3 where").failure("seq needs a host for each of 3 ranks, and has 2");
    site.run("", "--hostfile slots --nooversubscribe -n 4 where").failure("4 ranks are more than the 3 slots");
    site.run("HYDRA_LAUNCHER=pbs", "--host n1 where").failure("the launcher \"pbs\" is not supported");
    assert_eq!(site.said("HYDRA_LAUNCHER=pbs", "-n 1 where"), "here");
}

#[test]
fn flags_beside_a_file_of_programs_serve_them_all() {
    let site = Site::new();
    site.0.write("programs", "-n 2 where\n-n 1 -env MARK ! where\n-n 1 -host n3 where\n");
    assert_eq!(site.said("", "-hosts n1,n2 -env MARK . -configfile programs"), "n1. n2. n1! n3.");
    assert_eq!(site.said("", "-configfile programs -f slots -hosts n5"), "n5 n5 n5! n3");
    site.0.write(
        "programs",
        "# two \\\r\n-n\u{a0}1\t-host n1 \\ \r\n where :\r\n: -n 1 -env MARK '\u{a0}!' -host n2 where :\r\n",
    );
    assert_eq!(site.said("", "-configfile programs"), "n1 n2\u{a0}!");
    site.0.write("programs", "-hosts n1,n2 -ppn 2\n-n 3 where\n");
    assert_eq!(site.said("", "-configfile programs"), "n1 n1 n2");
}

#[test]
fn the_login_command_and_its_arguments_are_those_asked_for() {
    let site = Site::new();
    site.0.write("tuning", "# ours\nplm_rsh_agent = other -a\n--mca plm_rsh_args '-b -c' --mca pml ob1\n");
    for (variables, flags, login) in [
        ("OMPI_MCA_plm_rsh_args=-p 22", "", "ssh -x -o BatchMode=yes -p 22"),
        ("OMPI_MCA_plm_rsh_agent=not-installed : other -q", "", "other -q"),
        ("PRTE_MCA_plm_ssh_agent=other;PRTE_MCA_plm_ssh_args=-q", "", "other -q"),
        ("HYDRA_LAUNCHER_EXEC=other;HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher -q", "", "other -q"),
        ("STARLING_SSH=ssh;OMPI_MCA_plm_rsh_agent=other", "", "ssh"),
        ("STARLING_SSH=ssh", "--mca plm_rsh_agent other --prtemca plm_ssh_args -q", "other -q"),
        ("STARLING_SSH=ssh", "-bootstrap-exec other -bootstrap-exec-args -q", "other -q"),
        ("STARLING_SSH=ssh", "-enable-x", "ssh -X"),
        ("SLURM_JOB_NODELIST=n1", "--mca plm rsh --tune tuning", "other -a -b -c"),
    ] {
        assert_eq!(site.said(variables, &format!("{flags} --host n1 how")), login, "{variables} {flags}");
    }
}

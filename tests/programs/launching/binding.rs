//! Which CPUs the ranks really get. `mpiexec`'s own tests work out the masks for larger hosts.

use super::{mpiexec_with, sorted};
use starling_tests::{Guest, Run, Scratch, command, prefix, repository};

const SHOW: &str = "echo $(grep Cpus_allowed_list /proc/self/status | cut -f2) $OMP_NUM_THREADS";

/// Each rank's CPUs and threads. `variables` are like `A=1;B=2`.
fn masks(variables: &str, flags: &str) -> Vec<String> {
    let mut job = mpiexec_with(flags);
    job.env_remove("OMP_NUM_THREADS").envs(variables.split(';').filter_map(|it| it.split_once('=')));
    sorted(job.args(["sh", "-c", SHOW]).succeed())
}

fn cpus_in(line: &str) -> Vec<u32> {
    let ranges = line.split(' ').next().unwrap().split(',').map(|item| item.split_once('-').unwrap_or((item, item)));
    ranges.flat_map(|(first, last)| first.parse().unwrap()..=last.parse().unwrap()).collect()
}

#[test]
fn ranks_get_disjoint_cpus_when_openmp_binds_or_a_flag_maps() {
    let (alone, usable) = (masks("", "-n 1"), std::thread::available_parallelism().unwrap().get());
    let own = command("sh").args(["-c", SHOW]).env("OMP_NUM_THREADS", usable.to_string()).succeed();
    assert_eq!(alone, sorted(own));
    for (variables, flags) in [
        ("OMP_PROC_BIND=close", ""),
        ("OMP_PLACES=cores", ""),
        ("", "-x KMP_AFFINITY=granularity=fine,compact"),
        ("", "--map-by slot"),
        ("", "--map-by l3cache"),
        ("", "--bind-to hwthread"),
        ("", "-binding domain=1"),
    ] {
        let masks = masks(variables, flags);
        let mut cpus: Vec<_> = masks.iter().flat_map(|line| cpus_in(line)).collect();
        cpus.sort();
        assert!(cpus.is_sorted_by(|one, next| one < next), "{variables} {flags}: {masks:?}");
        assert!(masks.len() == usable && masks.iter().all(|line| line.ends_with(" 1")), "{masks:?}");
    }
    let free = masks("OMP_PROC_BIND=close;OMP_NUM_THREADS=7", "-n 2 --bind-to none");
    assert!(free.iter().all(|line| cpus_in(line) == cpus_in(&alone[0]) && line.ends_with(" 7")), "{free:?}");
}

#[test]
fn lists_name_cpus_and_the_report_shows_them() {
    let (scratch, first) = (Scratch::new(), cpus_in(&masks("", "-n 1")[0])[0]);
    let file = scratch.write("ranks", "rank 0=localhost slot=0\nrank 1=localhost slot=0:0\n");
    for flags in [&format!("-rf {}", file.display()), "--cpu-set 0", "--cpu-list 0", "--map-by PE-LIST=0"] {
        assert_eq!(
            masks("", &format!("-n 2 --use-hwthread-cpus {flags}")),
            [format!("{first} 1"), format!("{first} 1")]
        );
    }
    let last = *cpus_in(&masks("", "-n 1")[0]).last().unwrap();
    let file = scratch.write("physical", format!("rank 0=localhost slot={last}"));
    let flags = format!("--use-hwthread-cpus -rf {}", file.display());
    assert_eq!(masks("OMPI_MCA_rmaps_rank_file_physical=1", &flags), [format!("{last} 1")]);
    assert_eq!(masks("", "--cpu-set 0").len(), 1);
    assert_eq!(masks("", "--cpus-per-proc 8000").len(), 1);
    let report = mpiexec_with(&format!("-n 1 -bind-to user:{first} --report-bindings -x OMP_NUM_THREADS=3 true")).run();
    assert!(report.stderr.starts_with("mpiexec: rank 0 on ") && report.stderr.ends_with("OMP_NUM_THREADS=3\n"));
    assert!(report.stderr.contains(&format!(" CPUs {first} (socket ")), "{report}");
    mpiexec_with("--cpu-set 8000 true").run().failure("binding: there is no core 8000");
}

#[test]
fn cpus_past_1024_can_be_bound_to() {
    let scratch = Scratch::new();
    let (source, shim) = (repository().join("tests/programs/launching/large_host.c"), scratch.join("large_host.so"));
    command("cc").args(["-shared", "-fPIC"]).arg(source).arg("-o").arg(&shim).succeed();
    assert_eq!(mpiexec_with("-n 2 --bind-to core true").env("LD_PRELOAD", shim).succeed(), "2046\n2047\n");
}

#[test]
#[ignore = "outside"]
fn on_an_emulated_host_ranks_keep_to_numa_nodes_and_attach_under_yama() {
    let scratch = Scratch::new();
    let (attach, prefix) = (scratch.compile("tests/programs/launching/attach.c"), prefix());
    let output = Guest { numa_nodes: 2, cpus_per_node: 2, ..Guest::default() }.succeed(&format!(
        r#"
        mkdir -m 777 /run/job && cd /run/job && cp {attach:?} attach
        mkdir prefix && mount --bind {prefix:?} prefix
        export PATH=$PWD/prefix/bin:$PATH
        masks() {{ echo "= $(mpiexec -l "$@" sh -c '{SHOW}' | sort | cut -d' ' -f2- | paste -sd/)"; }}
        masks -n 4
        masks -n 2
        OMP_PROC_BIND=close masks -n 4
        masks -n 4 --map-by socket
        echo "= $(mpiexec -n 1 -membind interleave:0,1 head -1 /proc/self/numa_maps | cut -d' ' -f2)"

        echo 1 >/proc/sys/kernel/yama/ptrace_scope
        export LD_LIBRARY_PATH=$PWD/prefix/lib
        user() {{ setpriv --reuid=65534 --regid=65534 --clear-groups "$@" | sed 's/^/= /'; }}
        user mpiexec -n 2 timeout 200 ./attach target &
        timeout 200 sh -c 'until test -s target; do sleep 0.2; done'
        outsider=$(user ./attach $(cat target))
        rm target && wait $!
        echo "$outsider"
        user mpiexec.hydra -n 2 timeout 200 ./attach
        "#
    ));
    let expected = [
        "0-1 1/0-1 1/2-3 1/2-3 1",
        "0-1 2/2-3 2",
        "0 1/1 1/2 1/3 1",
        "0 1/2 1/1 1/3 1",
        "interleave:0-1",
        "peer reads",
        "peer reads",
        "outsider is denied",
        "peer reads",
        "peer reads",
    ];
    assert_eq!(output.lines().filter_map(|line| line.strip_prefix("= ")).collect::<Vec<_>>(), expected, "{output}");
}

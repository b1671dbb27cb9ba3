//! What collectives send between hosts, counted by the kernel.

use starling_tests::{Run, Scratch, isolated, prefix};

#[test]
#[ignore = "outside"]
fn collectives_send_little_more_than_they_must() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/programs/hosts/traffic.c");
    for (hosts, placement) in (3..=5).flat_map(|hosts| [(hosts, "blocks"), (hosts, "dealt")]) {
        let mut job = isolated(prefix().join("bin/mpiexec"));
        job.env("STARLING_RANKS_PER_HOST", "8").args(["-n", &(8 * hosts).to_string()]);
        let table = job.arg(&program).args(["8", placement]).run_for(180).success();
        println!("{hosts} hosts, {placement}:\n{table}");
        assert_eq!(table.lines().count(), 6);
        for row in table.lines() {
            let [name, bytes, packets] = Vec::from_iter(row.split(' ')).try_into().unwrap();
            let (figure, most) = match name {
                "alltoallv" => (packets, 40.0),
                "reduce" => (bytes, 1.3),
                _ => (bytes, 1.15),
            };
            assert!(figure.parse::<f64>().unwrap() <= most, "{hosts} hosts, {placement}: {row}");
        }
    }
}

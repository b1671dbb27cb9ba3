//! `mpiexec --profile` and `--trace`.

use serde_json::{Value, json};
use starling_tests::{Run, Scratch, Transport, isolated, mpiexec, repository, venv};
use std::fs;

const PROGRAM: &str = "tests/programs/profile/traffic.c";
const NAME: &str = r#"</script><img src=x onerror="document.title='ran'"><!--"#;

#[test]
fn counts_and_bytes_are_those_of_the_program() {
    let scratch = Scratch::new();
    let (program, file) = (scratch.compile(PROGRAM), scratch.join("profile.json"));
    for transport in [Transport::Sm, Transport::Mixed] {
        transport.mpiexec(3).args(["--check", "--profile"]).arg(&file).arg(&program).succeed();
        let profile: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        assert_eq!((&profile["version"], &profile["size"]), (&json!(1), &json!(3)));
        for (call, count, bytes) in [
            ("MPI_Send", 3 * 8, 7 * 600),
            ("MPI_Send_init", 3, 0),
            ("MPI_Start", 3 * 3, 3 * 600),
            ("MPI_Irecv", 3 * 10, 0),
            ("MPI_Gather", 3, 3 * 12),
            ("MPI_Allreduce", 3, 3 * 16),
            ("MPI_Get", 1, 40),
        ] {
            let totals = &profile["calls"][call];
            assert_eq!((&totals["count"], &totals["bytes"]), (&json!(count), &json!(bytes)), "{call}");
        }
        let sends = profile["call_sites"].as_array().unwrap().iter().filter(|it| it["call"] == "MPI_Send");
        let sends: Value = sends.map(|it| json!([it["site"], it["mpi"]["count"], it["mpi"]["bytes"]])).collect();
        assert_eq!(sends, json!([["main (traffic.c:16)", 3 * 7, 7 * 600], ["main (traffic.c:20)", 3, 0]]));
        let traffic = [
            ("point_to_point", 0, 1, 10, 1000),
            ("point_to_point", 1, 2, 10, 2000),
            ("point_to_point", 2, 0, 10, 3000),
            ("collective", 0, 1, 1, 12),
            ("collective", 1, 1, 1, 12),
            ("collective", 2, 1, 1, 12),
            ("one_sided", 2, 0, 1, 40),
        ];
        let traffic =
            traffic.map(|it| json!({"kind": it.0, "from": it.1, "to": it.2, "messages": it.3, "bytes": it.4}));
        assert_eq!(profile["traffic"], json!(traffic));
        let class = json!({"kind": "point_to_point", "least_bytes": 128, "most_bytes": 255, "messages": 10});
        assert_eq!(profile["message_sizes"][1], class);
        let ring = profile["communicators"].as_array().unwrap().iter().find(|comm| comm["name"] == NAME).unwrap();
        assert_eq!(ring["mpi"]["bytes"], 6000);

        let barrier = |field: &str| profile["ranks"][2]["calls"]["MPI_Barrier"][field].as_f64().unwrap();
        assert!(
            barrier("seconds") / 2.0 < barrier("waiting_seconds") && barrier("waiting_seconds") <= barrier("seconds")
        );
        assert!(profile["imbalance"].as_f64().unwrap() > 0.5);
    }
}

#[test]
fn a_bad_file_is_refused_before_the_job_starts_and_an_old_one_is_kept() {
    let scratch = Scratch::new();
    let run = |name: &str| mpiexec(1).arg("--profile").arg(scratch.join(name)).args(["echo", "ran"]).run();
    assert_eq!(run("profile.txt").failure("must end in .html or .json").stdout, "");
    assert_eq!(run("missing/profile.json").failure("cannot write").stdout, "");
    let old = scratch.write("old.json", "{}");
    assert!(run("old.json").stderr.contains("no profile is written"));
    assert_eq!(fs::read_to_string(old).unwrap(), "{}");
}

#[test]
fn a_trace_has_each_call_and_an_arrow_for_each_message() {
    let scratch = Scratch::new();
    let (program, file) = (scratch.compile(PROGRAM), scratch.join("trace.json"));
    for (transport, flags) in [(Transport::Sm, &["--trace"][..]), (Transport::Mixed, &["--check", "--trace"])] {
        transport.mpiexec(3).args(flags).arg(&file).arg(&program).succeed();
        let trace: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let events =
            |phase: &'static str| trace["traceEvents"].as_array().unwrap().iter().filter(move |it| it["ph"] == phase);
        let rank = |event: &Value| {
            let name = &events("M").find(|it| it["pid"] == event["pid"]).unwrap()["args"]["name"];
            name.as_str().unwrap().strip_prefix("rank ").unwrap().parse::<u32>().unwrap()
        };
        let time = |event: &Value| event["ts"].as_f64().unwrap();
        let call_around = |end: &Value| {
            let holds = |call: &&Value| (0.0..call["dur"].as_f64().unwrap()).contains(&(time(end) - time(call)));
            events("X").filter(holds).find(|call| call["tid"] == end["tid"]).unwrap()["name"].as_str().unwrap()
        };
        assert_eq!(events("X").filter(|call| call["name"] == "MPI_Irecv").count(), 30);
        assert_eq!((events("s").count(), events("f").count()), (30, 30));
        for tail in events("s") {
            let head = events("f").find(|it| it["id"] == tail["id"]).unwrap();
            assert!(rank(head) == (rank(tail) + 1) % 3 && time(tail) < time(head), "{tail} {head}");
            assert!(matches!(call_around(tail), "MPI_Send" | "MPI_Start"));
            assert!(matches!(call_around(head), "MPI_Irecv" | "MPI_Send" | "MPI_Start" | "MPI_Waitall"));
        }
    }
    let run = |name: &str| mpiexec(1).arg("--trace").arg(scratch.join(name)).args(["echo", "ran"]).run();
    assert_eq!(run("trace.txt").failure("must end in .json").stdout, "");
    assert_eq!(run("missing/trace.json").failure("cannot write").stdout, "");
}

#[test]
#[ignore = "outside"]
fn perfetto_reads_the_ranks_calls_and_arrows_without_complaint() {
    let scratch = Scratch::new();
    let file = scratch.join("trace.json");
    mpiexec(3).arg("--trace").arg(&file).arg(scratch.compile(PROGRAM)).succeed();
    let (queries, answers): (Vec<_>, Vec<_>) = [
        ("select count(*) from process where name like 'rank _'", "3"),
        ("select count(*) from slice where name = 'MPI_Irecv'", "30"),
        ("select count(*) from flow join slice on slice.id = slice_out where name in ('MPI_Send', 'MPI_Start')", "30"),
        ("select coalesce(group_concat(name), 'none') from stats where value > 0 and severity != 'info'", "none"),
    ]
    .into_iter()
    .unzip();
    let mut python = isolated(venv().join("bin/python"));
    python.arg(repository().join("tests/programs/profile/ask_perfetto.py")).arg(file).args(queries);
    let output = python.env("HOME", scratch.path()).env("TMPDIR", scratch.path()).run_for(300).success();
    assert_eq!(output.lines().collect::<Vec<_>>(), answers);
}

#[test]
#[ignore = "long"]
fn a_long_trace_takes_no_more_memory_than_a_short_one() {
    let scratch = Scratch::new();
    let (program, file) = (scratch.compile("tests/programs/profile/many_calls.c"), scratch.join("trace.json"));
    let peaks = |calls: usize| -> Vec<u64> {
        let output = mpiexec(1).arg("--trace").arg(&file).arg(&program).arg(calls.to_string()).run_for(180).success();
        assert_eq!(fs::read_to_string(&file).unwrap().matches("MPI_Sendrecv").count(), calls);
        output.lines().map(|line| line.parse().unwrap()).collect()
    };
    let (short, long) = (peaks(10_000), peaks(150_000));
    assert!((0..2).all(|process| long[process] < short[process] + 4096), "{short:?} KiB, then {long:?}");
}

/// Runs in the page, and leaves in its title how many pixels of the heat map are coloured.
const COUNT_CELLS: &str = r#"<script>
    const pixels = byId("traffic").getContext("2d").getImageData(MARGIN, MARGIN, MAP, MAP).data;
    let coloured = 0;
    for (let at = 0; at < pixels.length; at += 4) coloured += pixels[at + 2] - pixels[at] > 32;
    document.title += `: ${coloured} pixels`;
</script>"#;

#[test]
#[ignore = "outside"]
fn the_page_shows_256_ranks_and_keeps_names_as_text() {
    let scratch = Scratch::new();
    let (program, page) = (scratch.compile(PROGRAM), scratch.join("profile.html"));
    mpiexec(256).arg("--profile").arg(&page).arg(program).arg("<b>argument</b>").run_for(120).success();
    let text = fs::read_to_string(&page).unwrap();
    fs::write(&page, text.replace("</body>", &format!("{COUNT_CELLS}</body>"))).unwrap();

    let mut browser = isolated("chromium");
    browser.args(["--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]);
    let dom = browser.env("HOME", scratch.path()).arg(&page).run_for(120).success();
    // The ring and the gather's column share a cell, and the get lies on the ring. Each cell is 2 by 2.
    let title = format!("<title>MPI profile: {} pixels</title>", 4 * (256 + 256 - 1));
    let name = format!("<td>{} (256)</td>", NAME.replace('<', "&lt;").replace('>', "&gt;"));
    for part in [&title, &name, "&lt;b&gt;argument&lt;/b&gt;</code>", "<td>MPI_Send</td><td>2,048</td>", "Rank 255 on "]
    {
        assert!(dom.contains(part), "no {part:?} in the page");
    }
    assert!(dom.contains("<td>MPI_Send in main (traffic.c:16)</td><td>1,792</td>"));
    assert!(!dom.contains("<img") && !dom.contains("<b>"));
}

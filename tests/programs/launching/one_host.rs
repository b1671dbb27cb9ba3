//! Our `mpiexec` when all goes well.

use super::{MEMBER, members, mpiexec_with, sorted};
use starling_tests::{Run, Scratch, command, mpiexec, prefix};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

#[test]
fn programs_joined_by_a_colon_are_one_job() {
    let scratch = Scratch::new();
    let member = scratch.compile(MEMBER);
    let expected = ["0/3 app 0 among 3", "1/3 app 1 among 3", "2/3 app 1 among 3"];
    assert_eq!(sorted(mpiexec(1).arg(&member).args([":", "-np", "2"]).arg(&member).succeed()), expected);
    let file = scratch
        .write("job", "\u{feff}# two programs\r\n-n 1 member.standard\r\n\r\n-n 2 \\\r\n 'member.standard' # more");
    assert_eq!(sorted(mpiexec_with("-configfile").arg(file).current_dir(scratch.path()).succeed()), expected);
    assert_eq!(sorted(command(&member).succeed()), members(&[1]));
    assert_eq!(sorted(mpiexec_with("-n 5 -x STARLING_RANKS_PER_HOST=2").arg(&member).succeed()), members(&[2, 2, 1]));
}

#[test]
fn ranks_may_be_scripts() {
    let scratch = Scratch::new();
    let member = scratch.compile(MEMBER);
    let through = |script| sorted(mpiexec(3).args(["bash", "-c", script]).arg(&member).succeed());
    assert_eq!(through(r#"timeout 50 "$0" | cat"#), members(&[3]));
    assert_eq!(through(r#"exec env -i "$0""#), members(&[3]));
    let reusing_descriptors = r#"for fd in {3..99}; do eval "exec $fd</dev/null"; done; "$0""#;
    assert_eq!(through(reusing_descriptors), members(&[3]));
    assert_eq!(through(r#""$0" && "$0" && "$0""#), sorted(vec![members(&[3]).join("\n"); 3].join("\n")));
}

#[test]
fn a_child_of_a_rank_and_a_nested_job_are_jobs_of_their_own() {
    let scratch = Scratch::new();
    let member = scratch.compile(MEMBER);
    let mut job = mpiexec(3);
    job.arg(&member).arg(r#""$MEMBER" && "$MPIEXEC" -n 2 "$MEMBER""#);
    let output = job.env("MEMBER", &member).env("MPIEXEC", prefix().join("bin/mpiexec")).succeed();
    assert_eq!(sorted(output), sorted([members(&[1]), members(&[2]), members(&[3])].concat().join("\n")));
}

#[test]
fn output_comes_in_whole_lines() {
    let script = r#"for line in 1 2 3; do head -c 100000 /dev/zero | tr '\0' $PMI_RANK; echo; done; printf end >&2"#;
    let outcome = mpiexec(3).args(["sh", "-c", script]).run();
    assert_eq!(outcome.stderr, "endendend");
    let expected: Vec<_> = "000111222".chars().map(|digit| digit.to_string().repeat(100_000)).collect();
    assert!(sorted(outcome.success()) == expected);
    assert_eq!(sorted(mpiexec_with("-n 2 -l echo hi").succeed()), ["[0] hi", "[1] hi"]);
    assert_eq!(mpiexec_with("-n 1 --tag-output echo hi").succeed(), "[1,0]<stdout>:hi\n");
}

#[test]
fn output_is_passed_on_as_it_is() {
    let scratch = Scratch::new();
    let bytes: Vec<u8> = (0..=255).cycle().take(70_000).collect();
    let piece = scratch.write("piece", &bytes);
    for ranks in [1, 3] {
        let mut job = command("sh");
        job.args(["-c", r#""$@" >all"#, "sh"]).arg(prefix().join("bin/mpiexec")).current_dir(scratch.path());
        job.args(["-n", &ranks.to_string(), "cat"]).arg(&piece).succeed();
        let (mut all, mut expected) = (fs::read(scratch.join("all")).unwrap(), bytes.repeat(ranks));
        // The lines of several ranks come in any order.
        if ranks > 1 {
            [&mut all, &mut expected].into_iter().for_each(|bytes| bytes.sort());
        }
        assert!(all == expected, "{ranks} ranks");
    }
}

#[test]
fn a_slow_reader_loses_nothing_and_a_closed_one_ends_the_job() {
    let pipeline = |script| command("sh").args(["-c", script]).arg(prefix().join("bin/mpiexec")).succeed();
    assert_eq!(pipeline(r#""$0" -n 2 seq 200000 | { sleep 0.4; wc -l; }"#), "400000\n");
    assert_eq!(pipeline(r#""$0" -n 2 yes | head -1"#), "y\n");
    let full = command("sh").args(["-c", r#""$0" -n 1 echo hi >/dev/full"#]).arg(prefix().join("bin/mpiexec")).run();
    full.failure("cannot write the job's output: No space left");
}

#[test]
fn only_rank_0_reads_the_input() {
    let scratch = Scratch::new();
    let input = || File::open(scratch.write("input", "one\ntwo\n")).unwrap();
    assert_eq!(mpiexec_with("-n 3 -l cat").stdin(input()).succeed(), "[0] one\n[0] two\n");
    assert_eq!(mpiexec_with("-n 1 --stdin none cat").stdin(input()).succeed(), "");
}

#[test]
#[ignore = "outside"]
fn on_a_terminal_rank_0_shows_a_prompt_and_reads_the_answer() {
    let scratch = Scratch::new();
    let rank = r#"test -t 1 || exit; test $PMI_RANK = 1 || { printf 'Name? '; read name; echo "Hello, $name"; }"#;
    // The answer is typed only when the prompt is on the screen.
    let user =
        r#"until grep -qs Name screen; do sleep 0.05; done; echo Ada; until grep -q Hello screen; do sleep 0.05; done"#;
    let session = format!(r#"({user}) | script -qefc '"$MPIEXEC" -n 2 sh -c "$RANK"' screen"#);
    let mut shell = command("sh");
    shell
        .args(["-c", &session])
        .env("MPIEXEC", prefix().join("bin/mpiexec"))
        .env("RANK", rank)
        .current_dir(scratch.path());
    assert_eq!(shell.succeed(), "Name? Ada\r\nHello, Ada\r\n");
}

#[test]
fn ranks_get_their_variables_directory_and_arguments() {
    let scratch = Scratch::new();
    let show = "echo $OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_LOCAL_RANK $PMI_RANK $PMI_SIZE \
                $MPI_LOCALRANKID $MPI_LOCALNRANKS $ALL $ONE $X $KEPT $(pwd)";
    let mut job =
        mpiexec_with("--oversubscribe --allow-run-as-root -genv ALL all -x X=x -x KEPT -n 1 -env ONE one -wdir /");
    job.args(["sh", "-c", show, ":", "-n", "1", "sh", "-c", show]).env("KEPT", "kept").current_dir("/proc");
    assert_eq!(sorted(job.succeed()), ["0 2 0 0 2 0 2 all one x kept /", "1 2 1 1 2 1 2 all x kept /proc"]);
    let odd = OsStr::from_bytes(b"-n \xff 'a\"\n$(b)");
    let script = scratch.write("keep", "#!/bin/sh\nprintf %s \"$1\" >kept");
    fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    mpiexec(1).arg("-wdir").arg(scratch.path()).arg("keep").arg(odd).succeed();
    assert_eq!(fs::read(scratch.join("kept")).unwrap(), odd.as_bytes());
    let file = scratch.write("job", b"-n 1 keep caf\xe9\r\n");
    mpiexec_with("-configfile").arg(file).current_dir(scratch.path()).succeed();
    assert_eq!(fs::read(scratch.join("kept")).unwrap(), b"caf\xe9");
}

#[test]
fn other_libraries_tuning_gets_one_notice_and_mistakes_an_error() {
    let outcome = mpiexec_with("--mca btl self,vader -mca pml ob1 -n 2 true").run();
    assert_eq!(outcome.stderr, "mpiexec: ignoring what tunes other MPI libraries: --mca btl, -mca pml\n");
    outcome.success();
    mpiexec_with("--bind-too core true").run().failure("unknown option --bind-too; did you mean --bind-to?");
    mpiexec_with("-n 4000000000 true").run().failure("a job has at most 65536 ranks");
    mpiexec_with("-wdir /absent true").run().failure("cannot start in /absent: No such file");
    let absent = mpiexec_with("-n 1 sleep 50 : absent").run().failure("cannot find the program absent");
    assert_eq!(absent.status.code(), Some(127));
    assert_eq!(mpiexec_with("/etc/passwd").run().failure("Permission denied").status.code(), Some(126));
}

#[test]
fn sixty_four_ranks_fit_in_256_descriptors() {
    let scratch = Scratch::new();
    let member = scratch.compile(MEMBER);
    let under = |limit| {
        let script = format!(r#"ulimit {limit} && exec "$0" -n 64 "$1""#);
        command("sh").args(["-c", &script]).arg(prefix().join("bin/mpiexec")).arg(&member).run()
    };
    assert_eq!(sorted(under("-n 256").success()), members(&[64]));
    assert_eq!(sorted(under("-Sn 64").success()), members(&[64]));
    under("-n 64").failure("file descriptors, but the limit is 64");
}

#[test]
fn another_build_is_refused() {
    let scratch = Scratch::new();
    let as_if_other = r#"STARLING_TICKET=0.0.1-1:${STARLING_TICKET#*:} "$0""#;
    let outcome = mpiexec(2).args(["sh", "-c", as_if_other]).arg(scratch.compile(MEMBER)).run();
    outcome.failure("incompatible builds of Starling MPI").failure("mpiexec is 0.0.1-1");
}

#[test]
#[ignore = "outside"]
fn any_user_can_run_a_job_and_no_other_can_join_it() {
    const AS_NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";
    let scratch = Scratch::new();
    fs::set_permissions(scratch.path(), PermissionsExt::from_mode(0o755)).unwrap();
    command("cp").arg("-a").arg(prefix().join("bin")).arg(prefix().join("lib")).arg(scratch.path()).succeed();
    scratch.compile(MEMBER);
    let run = |script: String| command("sh").args(["-c", &script]).current_dir(scratch.path()).run();
    let own = run(format!("ulimit -n 256 && {AS_NOBODY} bin/mpiexec -n 64 ./member.standard"));
    assert_eq!(sorted(own.success()), members(&[64]));
    let intruder = run(format!("bin/mpiexec -n 1 ./member.standard '{AS_NOBODY} ./member.standard'"));
    intruder.failure("the job belongs to another user");
}

#[test]
#[ignore = "long"]
fn an_idle_rank_among_256_stays_small() {
    let scratch = Scratch::new();
    let output = mpiexec(256).arg(scratch.compile("bench/scale.c")).env("STARLING_RANKS_PER_HOST", "128").succeed();
    let figures: Vec<u32> = output.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
    assert!(figures[0] <= 4096 && figures[2] <= 16, "private KiB, shared KiB and connections are {figures:?}");
}

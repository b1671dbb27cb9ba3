//! Settings, as users meet them.

use super::{MEMBER, mpiexec_with};
use starling_tests::{Run, Scratch, command, mpiexec};

#[test]
fn mistakes_are_reported_once_with_the_nearest_right_thing() {
    let scratch = Scratch::new();
    let member = scratch.compile(MEMBER);
    let under_mpiexec = || {
        let mut job = mpiexec(3);
        job.arg(&member);
        job
    };
    for start in [&under_mpiexec as &dyn Fn() -> _, &|| command(&member)] {
        let outcome = start().env("STARLING_BLT", "tcp").run();
        assert_eq!(
            outcome.stderr.matches("STARLING_BLT is not a setting and is ignored; the nearest is STARLING_BTL").count(),
            1
        );
        outcome.success();
        let outcome = start().env("STARLING_BTL", "tpc").run().failure("takes sm, tcp or ofi; did you mean tcp?");
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    }
}

#[test]
fn a_transport_that_cannot_serve_the_job_is_reported_once() {
    let scratch = Scratch::new();
    let mut job = mpiexec(3);
    job.arg(scratch.compile(MEMBER)).env("STARLING_BTL", "sm").env("STARLING_RANKS_PER_HOST", "1");
    let outcome = job.run().failure("STARLING_BTL is sm, but the job spans 3 hosts");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
}

#[test]
fn info_shows_the_machine_and_the_values() {
    let info = mpiexec_with("--info").env("STARLING_BTL", "tcp").succeed();
    let value = |label| info.lines().find_map(|line| line.strip_prefix(label)).unwrap().trim();
    assert_eq!(value("Usable CPUs"), std::thread::available_parallelism().unwrap().to_string());
    assert_eq!((value("STARLING_BTL"), value("STARLING_RANKS_PER_HOST")), ("tcp", "(unset)"));
    assert!(value("ABI standard").ends_with("/lib/libmpi_abi.so.1"));
}

#[test]
fn programs_whose_settings_would_hang_the_job_are_refused() {
    let outcome = mpiexec_with("-n 1 true : -n 1 -env STARLING_COLL star echo").run();
    outcome.failure("STARLING_COLL must be the same for all programs of a job, but differs for echo");
}

//! Shared memory's paths for each kind of processor, whichever this machine has.

use starling_tests::{Run, Scratch, mpiexec};

#[test]
fn every_tuning_moves_the_right_bytes() {
    let scratch = Scratch::new();
    for source in ["coll/pairs", "coll/stages", "p2p/exchanges", "p2p/flows", "p2p/in_place", "p2p/sizes"] {
        let program = scratch.compile(format!("c_tests/{source}.c"));
        let pairs = ["clusters", "mesh", "small-clusters", "ice-lake"].map(|caches| (caches, 2));
        for (caches, ranks) in pairs.into_iter().chain([("clusters", 3), ("mesh", 3)]) {
            mpiexec(ranks).arg(&program).env("STARLING_CACHES", caches).succeed();
        }
    }
}

#[test]
fn ranks_that_are_tuned_differently_say_so() {
    let scratch = Scratch::new();
    let program = scratch.compile("c_tests/p2p/exchanges.c");
    for other in ["clusters", "ice-lake"] {
        let mut job = mpiexec(1);
        job.args(["-env", "STARLING_CACHES", "mesh"]).arg(&program);
        job.args([":", "-n", "1", "-env", "STARLING_CACHES", other]).arg(&program);
        job.run().failure("STARLING_CACHES differs between the ranks of one host");
    }
}

//! The seeds of randomized tests, in every crate that has some.

use std::ops::Range;

/// `usual`, or `FUZZ_TIMES` times as many for a long run.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let times: u64 = std::env::var("FUZZ_TIMES").map_or(1, |times| times.parse().expect("FUZZ_TIMES is a number"));
    usual.start..usual.start + (usual.end - usual.start) * times
}

//! Which other jobs each rank of a job shares a communicator with.

use std::collections::{BTreeMap, BTreeSet};

pub struct Connections {
    /// The job that waits for a spawned rank until that has made its first such communicator.
    parent: Option<u64>,
    /// For each rank that has had any, how many it has with the job of each id.
    counts: BTreeMap<u32, BTreeMap<u64, isize>>,
}

impl Connections {
    pub fn new(parent: Option<u64>) -> Connections {
        Connections { parent, counts: BTreeMap::new() }
    }

    pub fn change(&mut self, rank: u32, jobs: &[u64], by: isize) {
        let counts = self.counts.entry(rank).or_default();
        jobs.iter().for_each(|&job| *counts.entry(job).or_default() += by);
        counts.retain(|_, count| *count > 0);
    }

    /// The rank's MPI process has ended in good order.
    pub fn clear(&mut self, rank: u32) {
        self.counts.insert(rank, BTreeMap::new());
    }

    pub fn of(&self, rank: u32) -> BTreeSet<u64> {
        self.counts
            .get(&rank)
            .map_or_else(|| self.parent.into_iter().collect(), |counts| counts.keys().copied().collect())
    }
}

//! Which ranks share a host.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::num::NonZeroU32;

/// The host of each rank. Hosts are numbered in the order of their lowest ranks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    host_of: Vec<u32>,
    hosts: u32,
    on_one_machine: bool,
}

impl Layout {
    /// `machines` tells where each rank runs. With `ranks_per_host`, a machine plays several hosts.
    pub fn new<M: Ord>(machines: &[M], ranks_per_host: Option<NonZeroU32>) -> Layout {
        let mut numbers = BTreeMap::new();
        let number = |(rank, machine): (u32, _)| {
            let next = numbers.len() as u32;
            *numbers.entry((machine, ranks_per_host.map(|block| rank / block))).or_insert(next)
        };
        let host_of = (0..).zip(machines).map(number).collect();
        Layout { host_of, hosts: numbers.len() as u32, on_one_machine: machines.iter().all(|one| *one == machines[0]) }
    }

    pub fn size(&self) -> u32 {
        self.host_of.len() as u32
    }

    pub fn hosts(&self) -> u32 {
        self.hosts
    }

    #[inline]
    pub fn host_of(&self, rank: u32) -> u32 {
        self.host_of[rank as usize]
    }

    pub fn is_on_one_machine(&self) -> bool {
        self.on_one_machine
    }

    /// The ranks on the same host as `rank`, itself included.
    pub fn local_peers_of(&self, rank: u32) -> Vec<u32> {
        (0..self.size()).filter(|&other| self.host_of(other) == self.host_of(rank)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_numbered_densely() {
        let layout = Layout::new(&["b", "a", "b", "c"], None);
        assert_eq!((layout.host_of.as_slice(), layout.hosts()), (&[0, 1, 0, 2][..], 3));
        assert_eq!(layout.local_peers_of(2), [0, 2]);
    }

    #[test]
    fn a_pretended_host_never_spans_machines() {
        assert_eq!(Layout::new(&[7, 7, 7, 9, 9], NonZeroU32::new(2)).host_of, [0, 0, 1, 2, 3]);
    }
}

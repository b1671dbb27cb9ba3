//! Cycles among ranks that wait for each other.

use std::collections::{BTreeMap, BTreeSet};

/// The ranks of some cycle, in order.
pub fn find<T: Copy + Ord>(waits_for: &BTreeMap<T, Vec<T>>) -> Option<Vec<T>> {
    let mut seen = BTreeSet::new();
    let edges_of = |rank: T| (rank, waits_for.get(&rank).into_iter().flatten());
    for &start in waits_for.keys() {
        let mut path = Vec::from_iter(seen.insert(start).then(|| edges_of(start)));
        while let Some((_, edges)) = path.last_mut() {
            match edges.next() {
                None => drop(path.pop()),
                Some(&next) if seen.insert(next) => path.push(edges_of(next)),
                Some(&next) => {
                    if let Some(first) = path.iter().position(|(rank, _)| *rank == next) {
                        return Some(path[first..].iter().map(|(rank, _)| *rank).collect());
                    }
                }
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_paths_to_one_rank_are_no_cycle() {
        let mut graph = BTreeMap::from([(0, vec![1, 2]), (1, vec![3]), (2, vec![3, 4])]);
        assert_eq!(find(&graph), None);
        graph.insert(4, vec![2]);
        assert_eq!(find(&graph), Some(vec![2, 4]));
    }
}

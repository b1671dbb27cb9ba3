//! Groups made from other groups, and their comparison.

use super::{Group, Proc};
use crate::ensure;
use crate::error::Result;

/// How alike two groups or communicators are, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Identical,
    /// Different communicators over identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    Unequal,
}

/// First rank, last rank and stride.
type RankRange = [i32; 3];

impl Group {
    pub fn compare(&self, other: &Group) -> Likeness {
        if self == other {
            Likeness::Identical
        } else if self.size() == other.size() && self.is_subset_of(other) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    pub fn is_subset_of(&self, other: &Group) -> bool {
        self.iter().all(|proc| other.contains(proc))
    }

    pub fn is_disjoint_from(&self, other: &Group) -> bool {
        !self.iter().any(|proc| other.contains(proc))
    }

    fn child(&self, procs: impl IntoIterator<Item = Proc>) -> Group {
        Group { session: self.session, ..Group::from_procs(procs) }
    }

    pub fn union(&self, other: &Group) -> Group {
        let parent = if self.is_empty() { other } else { self };
        parent.child(self.iter().chain(other.iter().filter(|&proc| !self.contains(proc))))
    }

    pub fn intersection(&self, other: &Group) -> Group {
        self.child(self.iter().filter(|&proc| other.contains(proc)))
    }

    pub fn difference(&self, other: &Group) -> Group {
        self.child(self.iter().filter(|&proc| !other.contains(proc)))
    }

    /// The members of these ranks, in the order given.
    pub fn including(&self, ranks: &[i32]) -> Result<Group> {
        let mut is_taken = vec![false; self.size() as usize];
        let mut procs = Vec::with_capacity(ranks.len());
        for &rank in ranks {
            let rank = self.checked_rank(rank)?;
            ensure!(!std::mem::replace(&mut is_taken[rank as usize], true), Rank, "rank {rank} is named twice");
            procs.push(self.proc(rank));
        }
        Ok(self.child(procs))
    }

    pub fn excluding(&self, ranks: &[i32]) -> Result<Group> {
        Ok(self.difference(&self.including(ranks)?))
    }

    /// The ranks that the ranges stand for.
    pub fn ranks_in(&self, ranges: &[RankRange]) -> Result<Vec<i32>> {
        let mut ranks = Vec::new();
        for (i, &[first, last, stride]) in ranges.iter().enumerate() {
            ensure!(stride != 0, Arg, "ranges[{i}] has stride 0");
            let (first, span, stride) = (i64::from(first), i64::from(last) - i64::from(first), i64::from(stride));
            ensure!(
                span * stride.signum() >= 0,
                Arg,
                "ranges[{i}] goes from {first} to {last}, against its stride {stride}"
            );
            for step in 0..=span / stride {
                ranks.push(self.checked_rank((first + step * stride) as i32)? as i32);
            }
        }
        Ok(ranks)
    }

    fn checked_rank(&self, rank: i32) -> Result<u32> {
        let size = self.size();
        ensure!((rank as u32) < size, Rank, "rank {rank} is not in a group of {size}");
        Ok(rank as u32)
    }
}

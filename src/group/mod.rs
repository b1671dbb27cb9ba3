//! Ordered sets of processes.

mod operations;
mod proc;
#[cfg(test)]
mod tests;

pub use operations::Likeness;
pub use proc::{Proc, ProcName};

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

/// Distinct processes, numbered by rank. Clones share their members.
#[derive(Clone)]
pub struct Group {
    size: u32,
    members: Members,
    /// The handle of the session that the group comes from, or 0. It passes to the groups made from this one.
    session: i32,
}

/// Evenly spaced members are never listed, so equal groups have equal forms.
#[derive(Clone)]
enum Members {
    /// The step of a group with fewer than two members is 1.
    Strided {
        first: u32,
        step: i32,
    },
    Listed(Rc<List>),
}

struct List {
    procs: Vec<Proc>,
    /// The ranks in the order of their processes; made by the first search.
    sorted_ranks: OnceCell<Vec<u32>>,
}

impl Group {
    pub const EMPTY: Group = Group::new(0, Members::Strided { first: 0, step: 1 });

    const fn new(size: u32, members: Members) -> Group {
        Group { size, members, session: 0 }
    }

    pub fn range(first: Proc, size: u32) -> Group {
        if size == 0 { Group::EMPTY } else { Group::new(size, Members::Strided { first: first.0, step: 1 }) }
    }

    /// The processes must be distinct. Allocates only if they are not evenly spaced.
    pub fn from_procs(procs: impl IntoIterator<Item = Proc>) -> Group {
        let mut procs = procs.into_iter();
        let Some(first) = procs.next() else { return Group::EMPTY };
        let Some(second) = procs.next() else { return Group::range(first, 1) };
        let step = second.0.wrapping_sub(first.0) as i32;
        let mut group = Group::new(2, Members::Strided { first: first.0, step });
        while let Some(next) = procs.next() {
            if next != stride(first.0, step, group.size) {
                let procs: Vec<Proc> = group.iter().chain([next]).chain(procs).collect();
                let size = procs.len() as u32;
                return Group::new(size, Members::Listed(Rc::new(List { procs, sorted_ranks: OnceCell::new() })));
            }
            group.size += 1;
        }
        group
    }

    pub fn in_session(self, handle: i64) -> Group {
        Group { session: handle as i32, ..self }
    }

    pub fn session(&self) -> Option<i64> {
        (self.session != 0).then_some(self.session.into())
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.size
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// The member of this rank, which must be below the size.
    #[inline]
    pub fn proc(&self, rank: u32) -> Proc {
        debug_assert!(rank < self.size);
        match &self.members {
            &Members::Strided { first, step } => stride(first, step, rank),
            Members::Listed(list) => list.procs[rank as usize],
        }
    }

    pub fn rank_of(&self, proc: Proc) -> Option<u32> {
        match &self.members {
            &Members::Strided { first, step: 1 } => proc.0.checked_sub(first).filter(|&rank| rank < self.size),
            &Members::Strided { first, step } => {
                let (distance, step) = (i64::from(proc.0) - i64::from(first), i64::from(step));
                u32::try_from(distance / step).ok().filter(|&rank| rank < self.size && distance % step == 0)
            }
            Members::Listed(list) => list.rank_of(proc),
        }
    }

    pub fn contains(&self, proc: Proc) -> bool {
        self.rank_of(proc).is_some()
    }

    /// Whether every member's number is below `limit`.
    pub fn lies_below(&self, limit: u32) -> bool {
        match &self.members {
            &Members::Strided { first, .. } => self.is_empty() || first.max(self.proc(self.size - 1).0) < limit,
            Members::Listed(list) => list.procs.iter().all(|proc| proc.0 < limit),
        }
    }

    /// The members, in the order of their ranks.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Proc> + DoubleEndedIterator + Clone + '_ {
        (0..self.size).map(|rank| self.proc(rank))
    }
}

#[inline]
fn stride(first: u32, step: i32, rank: u32) -> Proc {
    Proc(first.wrapping_add(rank.wrapping_mul(step as u32)))
}

impl List {
    fn rank_of(&self, proc: Proc) -> Option<u32> {
        let proc_of = |&rank: &u32| self.procs[rank as usize];
        let ranks = self.sorted_ranks.get_or_init(|| {
            let mut ranks: Vec<u32> = (0..self.procs.len() as u32).collect();
            ranks.sort_unstable_by_key(proc_of);
            ranks
        });
        ranks.binary_search_by_key(&proc, proc_of).ok().map(|place| ranks[place])
    }
}

/// The same members in the same order.
impl PartialEq for Group {
    fn eq(&self, other: &Group) -> bool {
        self.size == other.size
            && match (&self.members, &other.members) {
                (Members::Strided { first: a, step: s }, Members::Strided { first: b, step: t }) => (a, s) == (b, t),
                (Members::Listed(a), Members::Listed(b)) => Rc::ptr_eq(a, b) || a.procs == b.procs,
                _ => false,
            }
    }
}

impl Eq for Group {}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|proc| proc.0)).finish()
    }
}

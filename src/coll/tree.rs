//! The one tree over rank order.
//!
//! Each node is a range of ranks, and its children are the halves of that range. A reduction's value at a node is
//! `left op right`, wherever and whenever it is computed, so results repeat bit for bit. Halves differ by one rank at
//! most: any rank count takes ceil(log2 n) rounds, and on a power of two of equal hosts each host is one subtree.

use smallvec::SmallVec;
use std::ops::Range;

/// Numbered as in a binary heap: the root is 1, and the children of n are 2n and 2n + 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node(pub u64);

impl Node {
    pub const ROOT: Node = Node(1);

    pub fn at(depth: u32, index: u32) -> Node {
        Node(1 << depth | u64::from(index))
    }

    pub fn parent(self) -> Node {
        Node(self.0 / 2)
    }

    pub fn sibling(self) -> Node {
        Node(self.0 ^ 1)
    }

    pub fn children(self) -> (Node, Node) {
        (Node(2 * self.0), Node(2 * self.0 + 1))
    }
}

#[derive(Clone, Copy)]
pub struct Tree {
    size: u32,
}

/// A subtree, and the rank that speaks for it.
pub struct Branch {
    pub rank: u32,
    pub ranks: Range<u32>,
}

/// One rank's place when data flows to or from a root.
pub struct Family {
    pub parent: Option<u32>,
    /// The subtree that this rank speaks for.
    pub ranks: Range<u32>,
    /// Smallest first.
    pub children: SmallVec<[Branch; 8]>,
}

/// One round of recursive doubling: two sibling subtrees swap what they know.
pub struct Swap {
    pub source: u32,
    /// None or two where the siblings differ in size.
    pub dests: Range<u32>,
    /// Whether any ranks lie above both.
    pub has_ranks_above: bool,
}

impl Tree {
    pub fn new(size: u32) -> Tree {
        Tree { size }
    }

    /// Empty only for some leaves.
    pub fn ranks(self, node: Node) -> Range<u32> {
        let depth = node.0.ilog2();
        let index = node.0 - (1 << depth);
        let start = |index: u64| ((index * u64::from(self.size) + (1 << depth) - 1) >> depth) as u32;
        start(index)..start(index + 1)
    }

    /// Which of the nodes at this depth holds `rank`.
    pub fn index_at(self, depth: u32, rank: u32) -> u32 {
        ((u64::from(rank) << depth) / u64::from(self.size)) as u32
    }

    pub fn leaf(self, rank: u32) -> Node {
        let depth = self.size.next_power_of_two().ilog2();
        Node::at(depth, self.index_at(depth, rank))
    }

    /// The rank that holds a node's data on the way to or from `root`.
    pub fn speaker(self, node: Node, root: u32) -> u32 {
        let ranks = self.ranks(node);
        if ranks.contains(&root) { root } else { ranks.start }
    }

    /// The nodes above `rank` that have a sibling to be combined with, lowest first.
    fn ascent(self, rank: u32) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(self.leaf(rank)), |node| Some(node.parent()))
            .take_while(|&node| node != Node::ROOT)
            .filter(move |node| !self.ranks(node.sibling()).is_empty())
    }

    pub fn family(self, rank: u32, root: u32) -> Family {
        let mut children = SmallVec::new();
        for node in self.ascent(rank) {
            let above = self.speaker(node.parent(), root);
            if above != rank {
                return Family { parent: Some(above), ranks: self.ranks(node), children };
            }
            children.push(Branch { rank: self.speaker(node.sibling(), root), ranks: self.ranks(node.sibling()) });
        }
        Family { parent: None, ranks: 0..self.size, children }
    }

    pub fn swaps(self, rank: u32) -> impl Iterator<Item = Swap> {
        self.ascent(rank).map(move |node| {
            let (ours, theirs) = (self.ranks(node), self.ranks(node.sibling()));
            let opposite = theirs.start + (rank - ours.start);
            let end = if rank + 1 == ours.end { theirs.end } else { opposite + 1 };
            let has_ranks_above = ours.end.max(theirs.end) < self.size;
            Swap { source: opposite.min(theirs.end - 1), dests: opposite..end, has_ranks_above }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_and_children_agree_for_every_root() {
        for size in 1..40 {
            let tree = Tree::new(size);
            for root in 0..size {
                for rank in 0..size {
                    let family = tree.family(rank, root);
                    assert_eq!(family.parent.is_none(), rank == root);
                    assert_eq!(family.ranks.len(), 1 + family.children.iter().map(|c| c.ranks.len()).sum::<usize>());
                    for child in family.children {
                        let below = tree.family(child.rank, root);
                        assert_eq!((below.parent, below.ranks), (Some(rank), child.ranks));
                    }
                }
            }
        }
    }

    #[test]
    fn every_swap_has_its_counterpart() {
        for size in 1..70 {
            let tree = Tree::new(size);
            let (mut sent, mut received) = (Vec::new(), Vec::new());
            for rank in 0..size {
                assert!(tree.swaps(rank).count() as u32 <= size.next_power_of_two().ilog2());
                for swap in tree.swaps(rank) {
                    assert!(swap.dests.len() <= 2);
                    received.push((swap.source, rank));
                    sent.extend(swap.dests.map(|dest| (rank, dest)));
                }
            }
            sent.sort();
            received.sort();
            assert_eq!(sent, received);
        }
    }
}

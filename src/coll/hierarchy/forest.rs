//! A part of the tree's evaluation: the values of the largest subtrees that some set of ranks covers.
//!
//! A host's ranks need not be a subtree, and only siblings may be combined. So hosts pass on a forest, which has one
//! value where placement and tree agree, O(log n) for consecutive ranks, and at worst one for each rank.

use crate::coll::fold::fold_subtree;
use crate::coll::peers::Peers;
use crate::coll::tree::{Node, Tree};
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;
use crate::op::Reducer;
use std::collections::BTreeMap;

/// A value travels behind its node's number and its length.
const HEADER: usize = 16;

pub struct Forest<'a> {
    tree: Tree,
    reducer: &'a Reducer,
    len: usize,
    values: BTreeMap<Node, Buffer>,
}

impl<'a> Forest<'a> {
    /// Takes `mine` as its own, to write to.
    pub fn new(all: Peers<'_>, reducer: &'a Reducer, mine: Buffer) -> Forest<'a> {
        let mut forest = Forest { tree: all.tree(), reducer, len: mine.len(), values: BTreeMap::new() };
        forest.add(all.tree().leaf(all.rank()), mine);
        forest
    }

    /// Replaces the values under the highest node that this one completes with that node's.
    fn add(&mut self, node: Node, value: Buffer) {
        let (tree, mut top, mut siblings) = (self.tree, node, Vec::new());
        while top != Node::ROOT && (tree.ranks(top.sibling()).is_empty() || self.values.contains_key(&top.sibling())) {
            siblings.extend(self.values.remove_entry(&top.sibling()));
            top = top.parent();
        }
        siblings.push((node, value.clone()));
        let known =
            |ranks| siblings.iter().find(|&&(node, _)| tree.ranks(node) == ranks).map(|(_, value)| value.address());
        // SAFETY: all the values have this length.
        unsafe { fold_subtree(tree, top, u32::MAX, self.reducer, &known, value.address(), self.len) };
        self.values.insert(top, value);
    }

    pub fn encode(&self) -> Buffer {
        let record = |(node, value): (&Node, &Buffer)| {
            [&node.0.to_le_bytes()[..], &(self.len as u64).to_le_bytes(), &value.to_vec()].concat()
        };
        Buffer::from_slice(&self.values.iter().flat_map(record).collect::<Vec<u8>>())
    }

    /// Adds the forest of other ranks.
    pub fn merge(&mut self, encoded: &[u8]) -> Result<()> {
        for record in encoded.chunks(HEADER + self.len) {
            let (words, _) = record.as_chunks();
            let (node, len) = (Node(u64::from_le_bytes(words[0])), u64::from_le_bytes(words[1]));
            ensure!(len == self.len as u64, Truncate, "this rank reduces {} bytes, but another {len}", self.len);
            self.add(node, Buffer::from_slice(&record[HEADER..]));
        }
        Ok(())
    }

    /// The result, once the forest covers every rank.
    pub fn root(&self) -> Option<&Buffer> {
        self.values.get(&Node::ROOT)
    }
}

//! Recursive halving: evaluating the tree with the work of each node shared among its ranks.
//!
//! At the deepest full level the tree has a power of two of nodes, the *slots*, of one or two ranks each. One rank
//! speaks for each slot. Slots that differ in bit 0, then bit 1, and so on swap halves of what they still work on. So
//! the largest messages go to the nearest ranks, which are on the same host if any are.

use crate::coll::blocks::Pieces;
use crate::coll::fold::Operands;
use crate::coll::peers::Peers;
use crate::coll::tree::Node;
use crate::datatype::Buffer;
use crate::error::Result;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Slots<'a> {
    peers: Peers<'a>,
    depth: u32,
    ours: u32,
    /// This rank speaks for its slot; any other slot's first rank does.
    root: u32,
}

impl<'a> Slots<'a> {
    pub fn new(peers: Peers<'a>, root: u32) -> Slots<'a> {
        let depth = peers.size().ilog2();
        Slots { peers, depth, ours: peers.tree().index_at(depth, peers.rank()), root }
    }

    pub fn count(self) -> u32 {
        1 << self.depth
    }

    /// The piece of the vector that a slot is left with; equally, the slot that is left with a piece.
    pub fn mirror(self, index: u32) -> u32 {
        index.reverse_bits().unbounded_shr(u32::BITS - self.depth)
    }

    pub fn ranks(self, slot: u32) -> Range<u32> {
        self.peers.tree().ranks(Node::at(self.depth, slot))
    }

    pub fn our_piece(self) -> u32 {
        self.mirror(self.ours)
    }

    fn speaker(self, slot: u32) -> u32 {
        self.peers.tree().speaker(Node::at(self.depth, slot), self.root)
    }

    pub fn is_speaker(self) -> bool {
        self.speaker(self.ours) == self.peers.rank()
    }

    /// The other rank of this slot.
    pub fn mate(self) -> Option<u32> {
        self.ranks(self.ours).find(|&rank| rank != self.peers.rank())
    }

    /// The pieces that `slot` works on after the swap for `bit`.
    fn share(self, slot: u32, bit: u32) -> Range<u32> {
        let len = self.count() >> (bit + 1);
        let start = self.mirror(slot) / len * len;
        start..start + len
    }

    /// Leaves each speaker with its piece of the result in `out`, which is `operands.out`, cut into one for each slot.
    pub async fn reduce(self, operands: &Operands<'_>, out: &Pieces) -> Result<()> {
        let peers = self.peers;
        let mut ours = &out.over(operands.mine.clone());
        if let Some(mate) = self.mate() {
            if !self.is_speaker() {
                peers.send(mate, operands.mine.clone()).await?;
                return Ok(());
            }
            let theirs = Buffer::scratch(operands.mine.len())?;
            peers.recv(mate, theirs.clone()).await?;
            operands.combine(peers.rank() < mate, &operands.mine, &theirs, &out.whole);
            ours = out;
        }
        let mut round = peers.round();
        for bit in 0..self.depth {
            let other = self.ours ^ 1 << bit;
            let kept = self.share(self.ours, bit);
            let theirs = Buffer::scratch(out.span(kept.clone()).len())?;
            round.send_block(self.speaker(other), &ours.span(self.share(other, bit)));
            round.recv_block(self.speaker(other), &theirs);
            round.finish().await?;
            if !theirs.is_empty() {
                operands.combine(self.ours < other, &ours.span(kept.clone()), &theirs, &out.span(kept));
            }
            ours = out;
        }
        Ok(())
    }

    /// The way back, for speakers: brings all pieces to every speaker, or to the root alone.
    pub async fn collect(self, out: &Pieces, root_only: bool) -> Result<()> {
        let roots = self.peers.tree().index_at(self.depth, self.root);
        let mut round = self.peers.round();
        for bit in (0..self.depth).rev() {
            let other = self.ours ^ 1 << bit;
            let leads_to_root = (self.ours ^ roots) & 1 << bit == 0;
            if !(root_only && leads_to_root) {
                round.send_block(self.speaker(other), &out.span(self.share(self.ours, bit)));
            }
            if root_only && !leads_to_root {
                return round.finish().await;
            }
            round.recv_block(self.speaker(other), &out.span(self.share(other, bit)));
            round.finish().await?;
        }
        Ok(())
    }
}

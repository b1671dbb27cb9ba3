//! Evaluating the tree on one rank, which has received the terms of the others.

use super::peers::{Peers, Round};
use super::table::SEGMENT;
use super::tree::{Node, Tree};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::op::Reducer;
use crate::pml::Fold;

/// Up to here, the short way of receiving saves more than a second pass costs.
const LONGEST_COPIED_TERM: usize = 4 << 10;

/// A reduction on contiguous data. `out` is as long as `mine`, and is either the same memory or apart from it.
#[derive(Clone)]
pub struct Operands<'a> {
    pub reducer: &'a Reducer,
    pub mine: Buffer,
    pub out: Buffer,
}

impl<'a> Operands<'a> {
    fn is_in_place(&self) -> bool {
        self.mine.contiguous() == self.out.contiguous()
    }

    /// With one rank, there is nothing to combine.
    pub fn pass_through(&self) {
        self.out.copy_from(&self.mine);
    }

    /// Stores `ours op theirs` or `theirs op ours`, whichever is in rank order.
    #[inline]
    pub fn combine(&self, ours_first: bool, ours: &Buffer, theirs: &Buffer, out: &Buffer) {
        let (left, right) = if ours_first { (ours, theirs) } else { (theirs, ours) };
        self.reducer.apply(left, right, out);
    }

    pub fn segments(&self) -> impl Iterator<Item = Operands<'a>> {
        self.segments_of(SEGMENT)
    }

    /// `step` is rounded up to whole elements. A rank that gets no result has an empty `out`, and so have its segments.
    pub fn segments_of(&self, step: usize) -> impl Iterator<Item = Operands<'a>> {
        let step = step.next_multiple_of(self.reducer.element_size());
        (0..self.mine.len()).step_by(step).map(move |start| {
            let len = step.min(self.mine.len() - start);
            let out = if self.out.is_empty() { Buffer::empty() } else { self.out.slice(start, len) };
            Operands { reducer: self.reducer, mine: self.mine.slice(start, len), out }
        })
    }
}

/// Receives the terms of ranks `0..count`, finishes the round, and stores their reduction in `out`.
pub async fn receive_and_fold(
    peers: Peers<'_>,
    round: &mut Round<'_>,
    operands: &Operands<'_>,
    count: u32,
) -> Result<()> {
    if count == 2
        && let Some(fold) = fold_on_arrival(peers, round, operands)
    {
        round.post_folding(peers.rank() ^ 1, operands.out.clone(), fold);
        round.finish().await;
        return Ok(());
    }
    let terms = Terms::new(peers, operands, count)?;
    (0..count).filter(|&rank| rank != terms.me).for_each(|source| round.recv_block(source, terms.get(source)));
    round.finish().await;
    if !operands.out.is_empty() {
        terms.fold();
    }
    Ok(())
}

/// For one of the first two ranks, if it pays to combine the other's term straight out of shared memory.
#[inline]
fn fold_on_arrival(peers: Peers<'_>, round: &Round<'_>, operands: &Operands<'_>) -> Option<Fold> {
    let (me, channel) = (peers.rank(), peers.channel);
    let suits = operands.out.len() > LONGEST_COPIED_TERM
        && me < 2
        && !channel.pml.is_crowded()
        && channel.pml.shares_memory_with(channel.peers.proc(me ^ 1))
        // A send of this round may have yet to read the term.
        && (!operands.is_in_place() || round.is_over());
    suits.then(|| Fold::new(operands.reducer, &operands.mine, me == 0)).flatten()
}

/// Leaves the reduction of all ranks' terms in the first, and partial results in others.
pub fn fold_in_place(tree: Tree, reducer: &Reducer, term: &impl Fn(u32) -> Buffer) {
    fn evaluate(node: Node, tree: Tree, reducer: &Reducer, term: &impl Fn(u32) -> Buffer) -> Buffer {
        let ranks = tree.ranks(node);
        if ranks.len() == 1 {
            return term(ranks.start);
        }
        let (left, right) = node.children();
        let (left, right) = (evaluate(left, tree, reducer, term), evaluate(right, tree, reducer, term));
        reducer.apply(&left, &right, &left);
        left
    }
    evaluate(Node::ROOT, tree, reducer, term);
}

struct Terms<'a> {
    operands: &'a Operands<'a>,
    tree: Tree,
    me: u32,
    count: u32,
    /// Whether the first term received goes straight to `out`. Two ranks then need no scratch memory.
    borrows_out: bool,
    scratch: Buffer,
    stride: usize,
}

impl<'a> Terms<'a> {
    #[inline]
    fn new(peers: Peers<'_>, operands: &'a Operands<'a>, count: u32) -> Result<Terms<'a>> {
        let (me, borrows_out) = (peers.rank(), !operands.is_in_place());
        let stride = operands.out.len().next_multiple_of(64);
        let scratch = match (count - u32::from(me < count)).saturating_sub(u32::from(borrows_out)) {
            0 => Buffer::empty(),
            slots => Buffer::scratch(slots as usize * stride)?,
        };
        Ok(Terms { operands, tree: peers.tree(), me, count, borrows_out, scratch, stride })
    }

    #[inline]
    fn get(&self, rank: u32) -> Buffer {
        if rank == self.me {
            return self.operands.mine.clone();
        }
        match (rank - u32::from(rank > self.me)).checked_sub(u32::from(self.borrows_out)) {
            Some(slot) => self.scratch.slice(slot as usize * self.stride, self.operands.out.len()),
            None => self.operands.out.clone(),
        }
    }

    fn fold(&self) {
        let out = &self.operands.out;
        if self.count > 1 {
            self.evaluate(Node::ROOT, Some(out));
        } else {
            out.copy_from(&self.get(0));
        }
    }

    /// Leaves a node's value in `out`, or else in place of a received term, whose rank it returns.
    fn evaluate(&self, node: Node, out: Option<&Buffer>) -> u32 {
        let ranks = self.tree.ranks(node);
        let (left, right) = node.children();
        let (left, right) = match ranks.end.min(self.count) - ranks.start {
            1 => return ranks.start,
            2 => (ranks.start, ranks.start + 1),
            _ if self.tree.ranks(right).start >= self.count => return self.evaluate(left, out),
            _ => (self.evaluate(left, None), self.evaluate(right, None)),
        };
        let terms = [self.get(left), self.get(right)];
        let (holder, spare) = if left == self.me { (right, &terms[1]) } else { (left, &terms[0]) };
        self.operands.reducer.apply(&terms[0], &terms[1], out.unwrap_or(spare));
        holder
    }
}

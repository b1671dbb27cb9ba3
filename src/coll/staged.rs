//! Long vectors among the ranks of one host: each copies its data once to shared memory, where all others read it.

use super::blocks::{BlockList, Pieces};
use super::fold::Operands;
use super::peers::Peers;
use super::team::Team;
use super::tree::{Node, Tree};
use super::{allgather, barrier};
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;
use crate::op::Reducer;
use crate::sys::copy::LINE;
use crate::sys::host_memory::{HostAddress, HostMemory, Region};
use smallvec::SmallVec;
use std::rc::Rc;

/// Partial results of this size stay in the nearer caches.
const CHUNK: usize = 16 << 10;
/// A vector passes through the stages in segments, so that they stay in the shared cache.
const SEGMENT: usize = 256 << 10;
const LEAST_PIECE: usize = 4 << 10;

/// Shared memory of this rank's. It returns to the pool when dropped, and stays mapped.
pub struct Stage<'a> {
    memory: &'a HostMemory,
    region: Option<Region>,
    pub bytes: Buffer,
}

impl<'a> Stage<'a> {
    pub fn new(peers: Peers<'a>, len: usize) -> Result<Stage<'a>> {
        let memory = peers.channel.pml.host_memory().expect("the table stages only where memory is shared");
        let region = memory.borrow_region(len)?;
        // SAFETY: the region holds `len` bytes, and every message from it is awaited before the stage is dropped.
        Ok(Stage { memory, bytes: unsafe { Buffer::from_raw(region.start(), len) }, region: Some(region) })
    }

    /// Shows the stage to all ranks, and waits to see theirs. It fails everywhere unless all vectors have `len` bytes.
    async fn publish(&self, team: &Team, peers: Peers<'_>, len: usize) -> Result<Vec<Rc<Region>>> {
        let address = HostAddress { within: len, ..self.region.as_ref().expect("not yet dropped").address() };
        let all = Buffer::scratch(peers.size() as usize * HostAddress::SIZE)?;
        let blocks = BlockList::equal(all.clone(), peers.size());
        allgather::run(team, peers, Some(&Buffer::from_slice(&address.to_bytes())), blocks.blocks()).await?;
        let all: Vec<_> = all.to_vec().as_chunks().0.iter().map(HostAddress::from_bytes).collect();
        let lengths_agree = all.iter().all(|address| address.within == len);
        ensure!(lengths_agree, Truncate, "this rank's vector has {len} bytes, but another rank's has not");
        all.into_iter().map(|address| self.memory.view(address)).collect()
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.region.take().into_iter().for_each(|region| self.memory.return_region(region));
    }
}

/// Each rank reduces one piece straight from all stages, and leaves the result on its own for the others to fetch.
pub async fn allreduce(team: &Team, peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let (me, size, len, unit) = (peers.rank(), peers.size(), operands.mine.len(), operands.reducer.element_size());
    let step = SEGMENT.max(size as usize * LEAST_PIECE).next_multiple_of(unit).min(len);
    // A stage has the terms of a segment, and then the rank's piece of its result.
    let (result_at, piece) = (step.next_multiple_of(LINE), (step / unit).div_ceil(size as usize) * unit);
    let stage = Stage::new(peers, result_at + piece)?;
    let stages = stage.publish(team, peers, len).await?;
    // SAFETY: all stages are this long, and `stages` keeps them mapped. Barriers keep their readers and writers apart.
    let stage_of = |rank: u32| unsafe { Buffer::from_raw(stages[rank as usize].start(), stage.bytes.len()) };

    for Operands { reducer, mine, out } in operands.segments_of(step) {
        let mine = Pieces::even(mine, size, unit);
        let (staged, out) = (mine.over(stage.bytes.clone()), mine.over(out));
        let result_of = |rank: u32| stage_of(rank).slice(result_at, mine.get(rank).len());
        [0..me, me + 1..size].into_iter().for_each(|ranks| staged.span(ranks.clone()).copy_from(&mine.span(ranks)));
        barrier::run(team, peers).await;

        let term = |rank: u32| stage_of(rank).slice(mine.span(0..me).len(), mine.get(me).len());
        let terms: SmallVec<[_; 16]> =
            (0..size).map(|rank| if rank == me { mine.get(me) } else { term(rank) }).collect();
        Fold::new(peers.tree(), reducer, &terms)?.store(&result_of(me));
        barrier::run(team, peers).await;

        (0..size).map(|distance| peers.after(distance)).for_each(|rank| out.get(rank).copy_from(&result_of(rank)));
    }
    barrier::run(team, peers).await;
    Ok(())
}

/// Evaluates the tree over terms that it may not write to, a chunk at a time.
struct Fold<'a> {
    tree: Tree,
    reducer: &'a Reducer,
    terms: &'a [Buffer],
    chunk: usize,
    /// A chunk for each level of the tree.
    partial: Buffer,
}

impl<'a> Fold<'a> {
    fn new(tree: Tree, reducer: &'a Reducer, terms: &'a [Buffer]) -> Result<Fold<'a>> {
        let chunk = CHUNK.next_multiple_of(reducer.element_size());
        Ok(Fold { tree, reducer, terms, chunk, partial: Buffer::scratch(chunk * (terms.len().ilog2() as usize + 1))? })
    }

    fn store(&self, out: &Buffer) {
        for offset in (0..out.len()).step_by(self.chunk) {
            self.evaluate(Node::ROOT, offset, out.slice(offset, self.chunk.min(out.len() - offset)), 0);
        }
    }

    /// Gives a leaf's term, or `out` with the node's value in it. Partial results from `free` on are unused.
    fn evaluate(&self, node: Node, offset: usize, out: Buffer, free: usize) -> Buffer {
        let ranks = self.tree.ranks(node);
        if ranks.len() == 1 {
            return self.terms[ranks.start as usize].slice(offset, out.len());
        }
        let (left, right) = node.children();
        let left = self.evaluate(left, offset, out.clone(), free);
        let right = self.evaluate(right, offset, self.partial.slice(free * self.chunk, out.len()), free + 1);
        self.reducer.apply(&left, &right, &out);
        out
    }
}

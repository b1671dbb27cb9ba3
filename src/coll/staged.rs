//! Long vectors among the ranks of one host: each copies its data once to shared memory, where all others read it.

use super::blocks::{BlockList, Pieces};
use super::fold::Operands;
use super::peers::Peers;
use super::team::Team;
use super::tree::{Node, Tree};
use super::{allgather, barrier};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::op::Reducer;
use crate::sys::host_memory::{HostAddress, HostMemory, Region};
use std::rc::Rc;

/// Partial results of this size stay in the first-level cache.
const CHUNK: usize = 4 << 10;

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

    /// Shows the stage to all ranks, and waits to see theirs.
    async fn publish(&self, team: &Team, peers: Peers<'_>) -> Result<Vec<Rc<Region>>> {
        let address = self.region.as_ref().expect("not yet dropped").address();
        let all = Buffer::scratch(peers.size() as usize * HostAddress::SIZE)?;
        let blocks = BlockList::equal(all.clone(), peers.size());
        allgather::run(team, peers, Some(&Buffer::from_slice(&address.to_bytes())), blocks.blocks()).await?;
        all.to_vec().as_chunks().0.iter().map(|bytes| self.memory.view(HostAddress::from_bytes(bytes))).collect()
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.region.take().into_iter().for_each(|region| self.memory.return_region(region));
    }
}

/// Each rank reduces one piece straight from all stages, and leaves the result on its own for the others to fetch.
pub async fn allreduce(team: &Team, peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let (me, size, len) = (peers.rank(), peers.size(), operands.mine.len());
    let stage = Stage::new(peers, len)?;
    let mine = Pieces::even(operands.mine.clone(), size, operands.reducer.element_size());
    let (staged, out) = (mine.over(stage.bytes.clone()), mine.over(operands.out.clone()));
    [0..me, me + 1..size].into_iter().for_each(|ranks| staged.span(ranks.clone()).copy_from(&mine.span(ranks)));

    let stages = stage.publish(team, peers).await?;
    let agree = stages.iter().all(|stage| stage.size() >= len);
    let piece_on = |rank: u32, piece: u32| {
        // SAFETY: the region is long enough, and `stages` keeps it mapped. Barriers keep its readers and writer apart.
        let whole = unsafe { Buffer::from_raw(stages[rank as usize].start(), len) };
        whole.slice(mine.span(0..piece).len(), mine.get(piece).len())
    };
    if agree {
        let terms: Vec<_> = (0..size).map(|rank| if rank == me { mine.get(me) } else { piece_on(rank, me) }).collect();
        Fold::new(peers.tree(), operands.reducer, &terms)?.store(&staged.get(me));
    }
    barrier::run(team, peers).await;
    if agree {
        (0..size).map(|distance| peers.after(distance)).for_each(|rank| out.get(rank).copy_from(&piece_on(rank, rank)));
    }
    barrier::run(team, peers).await;
    crate::ensure!(agree, Truncate, "this rank's vector has {len} bytes, but another rank's is shorter");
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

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
use crate::sys::caches;
use crate::sys::copy::{self, Stores};
use crate::sys::host_memory::{HostAddress, HostMemory, Region};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::rc::Rc;

/// Partial results of this size stay in the nearer caches.
const CHUNK: usize = 16 << 10;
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

    pub fn fill(&self, data: &Buffer) {
        copy_between_cores(data, &self.bytes, Stores::Cached);
    }

    pub fn region(&self) -> &Region {
        self.region.as_ref().expect("not yet dropped")
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.region.take().into_iter().for_each(|region| self.memory.return_region(region));
    }
}

/// One of the two is on a stage, and they have one length.
fn copy_between_cores(from: &Buffer, to: &Buffer, stores: Stores) {
    match (from.contiguous(), to.contiguous()) {
        // SAFETY: a stage lies apart from any other buffer.
        (Some(start), Some(room)) if !to.is_empty() => unsafe { copy::long(start, room, to.len(), stores) },
        _ => to.copy_from(from),
    }
}

/// What a rank shows the others.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Exhibit {
    /// Of its vector, or 0 if it has no memory for stages.
    len: usize,
    /// Whether `terms` is the whole vector, which the program keeps in the host's memory, and no stage.
    is_whole: bool,
    terms: HostAddress,
    result: HostAddress,
}

/// A rank's [`Exhibit`], and its regions as they are mapped here.
struct View {
    exhibit: Exhibit,
    terms: Rc<Region>,
    result: Rc<Region>,
}

impl Exhibit {
    /// Eight numbers, of up to ten bytes each as they are encoded.
    const SIZE: usize = 80;

    /// Waits to see those of all ranks.
    async fn swap(self, team: &Team, peers: Peers<'_>) -> Result<Vec<Exhibit>> {
        let mut mine = [0; Exhibit::SIZE];
        postcard::to_slice(&self, &mut mine).expect("it fits");
        let all = Buffer::scratch(peers.size() as usize * Exhibit::SIZE)?;
        let blocks = BlockList::equal(all.clone(), peers.size());
        allgather::run(team, peers, Some(&Buffer::from_slice(&mine)), blocks.blocks()).await?;
        Ok(all.to_vec().chunks(Exhibit::SIZE).map(|bytes| postcard::from_bytes(bytes).unwrap_or_default()).collect())
    }

    /// `None` unless all ranks have stages. It fails everywhere unless their vectors have one length.
    async fn view_all(self, team: &Team, peers: Peers<'_>, memory: &HostMemory) -> Result<Option<Vec<View>>> {
        let (all, len) = (self.swap(team, peers).await?, self.len);
        if all.iter().any(|other| other.len == 0) {
            return Ok(None);
        }
        let lengths_agree = all.iter().all(|other| other.len == len);
        ensure!(lengths_agree, Truncate, "this rank's vector has {len} bytes, but another rank's has not");
        let view = |exhibit: Exhibit| {
            Ok(View { exhibit, terms: memory.view(exhibit.terms)?, result: memory.view(exhibit.result)? })
        };
        all.into_iter().map(view).collect::<Result<_>>().map(Some)
    }
}

impl View {
    /// # Safety
    /// The range must lie in the segment that starts at `segment`, and nobody may write it while the result is in use.
    unsafe fn term(&self, segment: usize, offset: usize, len: usize) -> Buffer {
        let start = self.exhibit.terms.within + if self.exhibit.is_whole { segment } else { 0 };
        // SAFETY: passed on from the caller.
        unsafe { Buffer::from_raw(self.terms.start().add(start + offset), len) }
    }
}

/// Each rank reduces one piece straight from the terms on all stages, and stages the result for those with an
/// `out` to fetch.
///
/// Nobody waits before the first copy or after the last, while the program's own data is in this core's cache.
/// False at every rank, with nothing done, if any has no memory for stages.
pub async fn reduce(team: &Team, peers: Peers<'_>, operands: &Operands<'_>) -> Result<bool> {
    let (me, size, len, unit) = (peers.rank(), peers.size(), operands.mine.len(), operands.reducer.element_size());
    let step = caches::here().staged_segment.max(size as usize * LEAST_PIECE).next_multiple_of(unit).min(len);
    let (terms, result) =
        match (Stage::new(peers, step), Stage::new(peers, (step / unit).div_ceil(size as usize) * unit)) {
            (Ok(terms), Ok(result)) => (terms, result),
            _ => return Exhibit::default().swap(team, peers).await.and(Ok(false)),
        };
    let whole = terms.memory.locate(operands.mine.address(), len);
    let exhibit = Exhibit {
        len,
        is_whole: whole.is_some(),
        terms: whole.unwrap_or(terms.region().address()),
        result: result.region().address(),
    };
    let stores = vector_stores(peers, len);
    let mut views = Vec::new();

    for (index, Operands { reducer, mine, out }) in operands.segments_of(step).enumerate() {
        let mine = Pieces::even(mine, size, unit);
        let (staged, out) = (mine.over(terms.bytes.clone()), mine.over(out));
        for others in [0..me, me + 1..size].into_iter().filter(|_| !exhibit.is_whole) {
            copy_between_cores(&mine.span(others.clone()), &staged.span(others), stores);
        }
        if index == 0 {
            let Some(all) = exhibit.view_all(team, peers, terms.memory).await? else { return Ok(false) };
            views = all;
        } else {
            barrier::run(team, peers).await;
        }

        // SAFETY: all ranks cut their vectors alike, and barriers keep the readers and writers of a piece apart.
        let term =
            |rank: u32| unsafe { views[rank as usize].term(index * step, mine.span(0..me).len(), mine.get(me).len()) };
        // SAFETY: as above.
        let result_of =
            |rank: u32| unsafe { Buffer::from_raw(views[rank as usize].result.start(), mine.get(rank).len()) };
        let terms: SmallVec<[_; 16]> =
            (0..size).map(|rank| if rank == me { mine.get(me) } else { term(rank) }).collect();
        Fold::new(peers.tree(), reducer, &terms)?.store(&result_of(me));
        barrier::run(team, peers).await;

        for rank in (0..size).filter(|_| !operands.out.is_empty()).map(|distance| peers.after(distance)) {
            copy_between_cores(&result_of(rank), &out.get(rank), stores);
        }
    }
    // The count wraps, so it does not matter that some may have left already: it is looked at only after this.
    result.region().readers().expect(size);
    views.iter().for_each(|view| view.result.readers().leave());
    Ok(true)
}

/// Where many ranks share a core, the memory for long terms and results has left its cache, and is not worth fetching.
fn vector_stores(peers: Peers<'_>, len: usize) -> Stores {
    let is_cold = peers.channel.pml.is_crowded() && len * peers.size() as usize >= caches::here().least_cold_vectors;
    if is_cold { Stores::Streamed } else { Stores::Cached }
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

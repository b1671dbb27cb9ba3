//! Collectives within one group: through shared memory where the table says that it pays, and otherwise by messages.

use super::algorithms::{self, allgather, bcast};
use super::blocks::Blocks;
use super::context::CollContext;
use super::fold::Operands;
use super::peers::Peers;
use super::select::Module;
use super::shm::segment::Segment;
use super::shm::short::Shm;
use super::shm::staging::StagingBuffer;
use super::tags::{self, Series};
use crate::datatype::Buffer;
use crate::error::Result;

/// A segment takes as long to set up as it saves in about this many calls.
const CALLS_WITHOUT_SEGMENT: u64 = 8;

/// Collective. Epochs cannot overlap, so only blocking calls get the segment. Without memory for it, no rank has one.
async fn shm<'a>(coll: &'a CollContext, peers: Peers<'a>) -> Result<Shm<'a>> {
    let (table, segment) = (coll.table(), coll.segment());
    let shm = Shm { table, segment: None, peers };
    if !table.suits_segment() || !tags::is_blocking(peers.tag) {
        return Ok(shm);
    }
    if segment.get().is_none() && (table.is_forced() || coll.calls(Series::Blocking) > CALLS_WITHOUT_SEGMENT) {
        let region = Box::pin(shm.share_region(Some(0), Segment::size_for(peers.size()))).await?.ok().flatten();
        let memory = peers.channel.pml.host_memory();
        segment.get_or_init(|| {
            memory.zip(region).map(|(memory, region)| Box::new(Segment::new(memory, region, peers.size())))
        });
    }
    Ok(Shm { segment: segment.get().and_then(Option::as_deref), ..shm })
}

pub async fn barrier(coll: &CollContext, peers: Peers<'_>) -> Result<()> {
    if coll.table().suits_segment() {
        shm(coll, peers).await?.barrier().await
    } else {
        algorithms::barrier::run(coll.table(), peers).await
    }
}

pub async fn bcast(coll: &CollContext, peers: Peers<'_>, data: &Buffer, root: u32) -> Result<()> {
    let table = coll.table();
    let is_staged = peers.rank() == root && table.is_staged(data.len()) && is_direct(table.bcast(data.len()));
    let staged = is_staged.then(|| StagingBuffer::copy_of(peers, data)).flatten();
    bcast::run(table, peers, staged.as_ref().map_or(data, |staged| &staged.bytes), root).await
}

/// `mine` is `None` if this rank's block is in place.
pub async fn allgather(coll: &CollContext, peers: Peers<'_>, mine: Option<&Buffer>, all: Blocks<'_>) -> Result<()> {
    let (table, own) = (coll.table(), all.get(peers.rank()));
    mine.into_iter().for_each(|mine| peers.copy(mine, &own));
    if table.is_staged(own.len())
        && is_direct(table.allgather(all.total(peers.size())))
        && let Some(staged) = StagingBuffer::copy_of(peers, &own)
    {
        return allgather::direct(peers, &staged.bytes, all).await;
    }
    let is_short = table.suits_segment() && table.allgather(all.total(peers.size())) == Module::Star;
    if is_short { shm(coll, peers).await?.allgather(all).await } else { allgather::run(table, peers, all).await }
}

pub async fn alltoall(coll: &CollContext, peers: Peers<'_>, send: Option<Blocks<'_>>, recv: Blocks<'_>) -> Result<()> {
    if coll.table().suits_segment() {
        shm(coll, peers).await?.alltoall(send, recv).await
    } else {
        algorithms::alltoall::run(coll.table(), peers, send, recv).await
    }
}

/// To `root`, or without one to all ranks.
pub async fn reduce(coll: &CollContext, peers: Peers<'_>, operands: &Operands<'_>, root: Option<u32>) -> Result<()> {
    let (table, len) = (coll.table(), operands.mine.len());
    if len == 0 || peers.size() == 1 {
        operands.out.copy_from(&operands.mine);
        return Ok(());
    }
    // With fewer results to hand out, staging begins to pay later.
    let is_staged = match root {
        Some(_) => table.is_staged(len / 2) && table.reduce(len) == Module::DirectBulk,
        None => table.is_staged(len) && table.allreduce(len) == Module::DirectBulk,
    };
    match root {
        _ if is_staged && Box::pin(shm(coll, peers).await?.staged_reduce(operands)).await? => Ok(()),
        Some(root) => algorithms::reduce::run(table, peers, operands, root).await,
        None if table.suits_segment() => shm(coll, peers).await?.allreduce(operands).await,
        None => algorithms::allreduce::run(table, peers, operands).await,
    }
}

fn is_direct(module: Module) -> bool {
    matches!(module, Module::Direct | Module::DirectBulk)
}

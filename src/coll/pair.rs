//! A long allreduce between two ranks with a CPU each.
//!
//! Each reduces half of every segment on the other's stage, and leaves the result there. So a rank writes each line of
//! a stage right after it has read it, while the line is in its nearest cache.

use super::barrier;
use super::blocks::Pieces;
use super::fold::Operands;
use super::peers::Peers;
use super::staged::Stage;
use super::team::Team;
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;
use crate::sys::host_memory::{HostAddress, Region};
use crate::sys::{caches, copy};
use std::rc::Rc;

/// A chunk of each array stays in the first-level cache.
const CHUNK: usize = 8 << 10;

/// False at both ranks, with nothing done, if either has no memory for a stage.
pub async fn allreduce(team: &Team, peers: Peers<'_>, operands: &Operands<'_>) -> Result<bool> {
    let (me, other, unit) = (peers.rank(), peers.rank() ^ 1, operands.reducer.element_size());
    let (step, chunk) = (caches::here().pair_segment.next_multiple_of(2 * unit), CHUNK.next_multiple_of(unit));
    let Ok(stage) = Stage::new(peers, step / 2) else {
        return show(peers, None, operands.mine.len()).await.map(|_| false);
    };
    let copy_chunk = |from: *mut u8, to: *mut u8, at: usize, len: usize| {
        // SAFETY: one side is a piece of `len` bytes. The other is a stage, which is this rank's until the next barrier.
        unsafe { copy::bytes(from.wrapping_add(at), to.wrapping_add(at), chunk.min(len.saturating_sub(at))) }
    };
    // `awaited` is the place for the result that the other rank leaves on our stage.
    let (ours, mut view, mut awaited) = (stage.bytes.address(), None, Buffer::empty());

    for Operands { reducer, mine, out } in operands.segments_of(step) {
        let mine = Pieces::even(mine, 2, unit);
        let (out, given) = (mine.over(out), mine.get(other));
        for at in (0..given.len().max(awaited.len())).step_by(chunk) {
            copy_chunk(ours, awaited.address(), at, awaited.len());
            copy_chunk(given.address(), ours, at, given.len());
        }
        awaited = out.get(other);
        match view {
            Some(_) => barrier::run(team, peers).await,
            None => view = show(peers, Some(&stage), operands.mine.len()).await?,
        }
        let Some(theirs) = view.as_deref().map(Region::start) else { return Ok(false) };

        let (term, result, len) = (mine.get(me).address(), out.get(me).address(), mine.get(me).len());
        let (left, right) = if me < other { (term, theirs) } else { (theirs, term) };
        for at in (0..len).step_by(chunk) {
            // SAFETY: both ranks cut their vectors alike, and that stage is this rank's until the next barrier.
            unsafe { reducer.apply_raw(left.add(at), right.add(at), result.add(at), chunk.min(len - at)) };
            copy_chunk(result, theirs, at, len);
        }
        barrier::run(team, peers).await;
    }
    (0..awaited.len()).step_by(chunk).for_each(|at| copy_chunk(ours, awaited.address(), at, awaited.len()));
    Ok(true)
}

/// Tells the other rank of this one's stage and the length of its vector. Gives the other's stage, if both have one.
async fn show(peers: Peers<'_>, stage: Option<&Stage<'_>>, len: usize) -> Result<Option<Rc<Region>>> {
    // The stage starts its region, which leaves a field for the length.
    let mine = HostAddress { within: len, ..stage.map(|stage| stage.region().address()).unwrap_or_default() };
    let (other, mut theirs) = (peers.rank() ^ 1, [0; HostAddress::SIZE]);
    let (room, mut round) = (Buffer::from_slice(&theirs), peers.round());
    round.send(other, Buffer::from_slice(&mine.to_bytes()));
    round.recv(other, room.clone());
    round.finish().await;
    room.read(0, &mut theirs);
    let theirs = HostAddress::from_bytes(&theirs);
    ensure!(theirs.within == len, Truncate, "this rank's vector has {len} bytes, but another rank's has not");
    let memory = peers.channel.pml.host_memory().filter(|_| stage.is_some() && theirs.region_size != 0);
    memory.map(|memory| memory.view(theirs)).transpose()
}

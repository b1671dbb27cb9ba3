//! Long vectors among the ranks of one host: each copies its data once to a staging buffer, where all others read it.

use super::region::Offer;
use super::short::Shm;
use crate::coll::blocks::Pieces;
use crate::coll::fold::{Operands, fold};
use crate::coll::peers::Peers;
use crate::counters::Counter;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::memory::{HostMemory, Region};
use crate::sys::copy;
use crate::tuning::{KIB, LARGEST_STAGED, STAGED_SEGMENT};

const LEAST_PIECE: usize = 4 * KIB;

/// Shared memory of this rank's. It returns to the pool when dropped, and stays mapped.
///
/// A message from it goes by rendezvous, and each receiver gets it with no system call.
pub struct StagingBuffer<'a> {
    memory: &'a HostMemory,
    region: Option<Region>,
    pub bytes: Buffer,
}

impl<'a> StagingBuffer<'a> {
    fn new(peers: Peers<'a>, len: usize) -> Option<StagingBuffer<'a>> {
        let memory = peers.channel.pml.host_memory()?;
        let region = memory.borrow_region(len).ok()?;
        // SAFETY: the region holds `len` bytes, and every message from it is awaited before it is dropped.
        Some(StagingBuffer { memory, bytes: unsafe { Buffer::from_raw(region.start(), len) }, region: Some(region) })
    }

    /// `None` if the data is too long, or there is no memory.
    pub fn copy_of(peers: Peers<'a>, data: &Buffer) -> Option<StagingBuffer<'a>> {
        let staged = (data.len() <= LARGEST_STAGED).then(|| StagingBuffer::new(peers, data.len()))??;
        peers.count(Counter::StagedCalls);
        copy_between_cores(data, &staged.bytes);
        Some(staged)
    }

    fn region(&self) -> &Region {
        self.region.as_ref().expect("not yet dropped")
    }
}

impl Drop for StagingBuffer<'_> {
    fn drop(&mut self) {
        self.region.take().into_iter().for_each(|region| self.memory.return_region(region));
    }
}

/// One of the two is staged, and they have one length.
fn copy_between_cores(from: &Buffer, to: &Buffer) {
    match (from.contiguous(), to.contiguous()) {
        // SAFETY: a staging buffer lies apart from any other.
        (Some(start), Some(room)) => unsafe { copy::bytes(start, room, to.len()) },
        _ => to.copy_from(from),
    }
}

impl Shm<'_> {
    /// Each rank reduces one piece straight from all the staged terms, and stages the result for those with an `out`.
    ///
    /// Nobody waits before the first copy or after the last, while the program's own data is in this core's cache.
    /// False at every rank, with nothing done, if any has no memory for it.
    pub async fn staged_reduce(self, operands: &Operands<'_>) -> Result<bool> {
        let (peers, len, unit) = (self.peers, operands.mine.len(), operands.reducer.element_size());
        let (me, size) = (peers.rank(), peers.size());
        let step = STAGED_SEGMENT.max(size as usize * LEAST_PIECE).next_multiple_of(unit).min(len);
        let piece = (step / unit).div_ceil(size as usize) * unit;
        let Some((terms, result)) = StagingBuffer::new(peers, step).zip(StagingBuffer::new(peers, piece)) else {
            return self.exchange(Offer::default()).await.and(Ok(false));
        };
        let mut views = Vec::new();

        for Operands { reducer, mine, out } in operands.segments(step) {
            let mine = Pieces::even(mine, size, unit);
            let (staged, out) = (mine.over(terms.bytes.clone()), mine.over(out));
            for others in [0..me, me + 1..size] {
                copy_between_cores(&mine.span(others.clone()), &staged.span(others));
            }
            if views.is_empty() {
                let regions = [&terms, &result].map(|own| own.region().address());
                let offers = self.exchange(Offer { regions, word: len as u64 }).await?;
                if offers.iter().any(|offer| offer.word == 0) {
                    return Ok(false);
                } else if offers.iter().any(|offer| offer.word != len as u64) {
                    peers.disagree_on(len);
                    return Ok(true);
                }
                let view = |Offer { regions: [a, b], .. }| Ok((terms.memory.view(a)?, terms.memory.view(b)?));
                views = offers.into_iter().map(view).collect::<Result<_>>()?;
                peers.count(Counter::StagedCalls);
            } else {
                self.barrier().await?;
            }

            let (own, offset) = (mine.get(me), mine.span(0..me).len());
            let term = |rank: u32| {
                if rank == me { own.address() } else { views[rank as usize].0.start().wrapping_add(offset) }
            };
            // SAFETY: all ranks cut their vectors alike, and barriers keep the readers and writers of a piece apart.
            unsafe { fold(peers.tree(), size, reducer, term, result.bytes.address(), own.len()) };
            self.barrier().await?;

            for rank in (0..size).filter(|_| !operands.out.is_empty()).map(|distance| peers.after(distance)) {
                // SAFETY: as above.
                let reduced = unsafe { Buffer::from_raw(views[rank as usize].1.start(), mine.get(rank).len()) };
                copy_between_cores(&reduced, &out.get(rank));
            }
        }
        // The count wraps, so it does not matter that some may have left already: it is looked at only after this.
        result.region().readers().expect(size);
        views.iter().for_each(|(_, result)| result.readers().leave());
        Ok(true)
    }
}

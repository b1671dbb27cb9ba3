//! Describing a call among a few ranks as a block to and from each, for the fast_path path.
//!
//! All here give `None` for what is not contiguous and plainly valid. The full path then has more to say.

use crate::capi::arg::*;
use starling::coll::FewBlocks;
use starling::comm::Comm;
use starling::datatype::{Datatype, Plain};
use starling::error::Result;
use std::rc::Rc;

/// What one rank sends and receives.
pub(super) struct Plan {
    send: FewBlocks,
    recv: FewBlocks,
    me: usize,
    size: usize,
}

/// A buffer with a block for each rank.
pub(super) trait Many {
    fn start(&self) -> Choice;
    fn fill(&self, blocks: &mut [Plain]) -> Option<()>;
}

impl Many for Typed {
    #[inline(always)]
    fn start(&self) -> Choice {
        self.start
    }

    #[inline(always)]
    fn fill(&self, blocks: &mut [Plain]) -> Option<()> {
        let (whole, count) = (self.plain_times(blocks.len())?, blocks.len());
        blocks.iter_mut().zip(whole.split(count)).for_each(|(block, part)| *block = part);
        Some(())
    }
}

/// The arguments of a call whose name ends in `v`.
pub(super) struct Varying<'a>(
    pub Choice,
    pub &'a Array<Count>,
    pub &'a Array<Displacement>,
    pub &'a Later<Rc<Datatype>>,
);

impl Many for Varying<'_> {
    #[inline(always)]
    fn start(&self) -> Choice {
        self.0
    }

    #[inline(always)]
    fn fill(&self, blocks: &mut [Plain]) -> Option<()> {
        let &Varying(start, counts, displs, datatype) = self;
        let datatype = datatype.get().ok()?;
        for (index, block) in blocks.iter_mut().enumerate() {
            let offset = displs.get(index).ok()?.checked_mul(datatype.extent())?;
            *block = start.plain_at(offset, counts.get(index).ok()?, &datatype)?;
        }
        Some(())
    }
}

/// Runs what `describe` plans, if the call blocks and its ranks are few.
#[inline(always)]
pub(super) fn briefly<M: Manner>(comm: &Comm, describe: impl FnOnce(&mut Plan) -> Option<()>) -> Option<Result<()>> {
    (M::BLOCKS && comm.team().is_few()).then_some(())?;
    let none = [Plain::EMPTY; _];
    let mut plan = Plan { send: none, recv: none, me: comm.rank() as usize, size: comm.size() as usize };
    describe(&mut plan)?;
    comm.team().fast_path_alltoallv(&plan.send, &plan.recv)
}

/// Between the root and each rank, in either direction.
#[inline(always)]
fn rooted(own: &mut FewBlocks, all: &mut [Plain], one: Typed, many: impl Many, me: usize, root: usize) -> Option<()> {
    if me == root {
        many.fill(all)?;
        if one.start.is_in_place() {
            all[me] = Plain::EMPTY;
            return Some(());
        }
    }
    own[root] = one.plain().filter(|_| !one.start.is_in_place())?;
    (own[root].size() == 0 || own[root].start() != all[me].start()).then_some(())
}

impl Plan {
    #[inline(always)]
    pub fn gather(&mut self, mine: Typed, all: impl Many, root: Root) -> Option<()> {
        rooted(&mut self.send, &mut self.recv[..self.size], mine, all, self.me, root.member(self.size as u32)? as usize)
    }

    #[inline(always)]
    pub fn scatter(&mut self, all: impl Many, mine: Typed, root: Root) -> Option<()> {
        rooted(&mut self.recv, &mut self.send[..self.size], mine, all, self.me, root.member(self.size as u32)? as usize)
    }

    #[inline(always)]
    pub fn allgather(&mut self, mine: Typed, all: impl Many) -> Option<()> {
        all.fill(&mut self.recv[..self.size])?;
        let own = self.recv[self.me];
        if mine.start.is_in_place() {
            self.send.fill(own);
            self.send[self.me] = Plain::EMPTY;
        } else {
            // The full path sends a shorter block with the rest of its place, as the others expect that much.
            self.send.fill(mine.plain().filter(|mine| mine.start() != own.start() && mine.size() == own.size())?);
        }
        Some(())
    }

    #[inline(always)]
    pub fn alltoall(&mut self, send: impl Many, recv: impl Many) -> Option<()> {
        (!send.start().is_in_place() && send.start().address() != recv.start().address()).then_some(())?;
        send.fill(&mut self.send[..self.size])?;
        recv.fill(&mut self.recv[..self.size])
    }
}

//! The collectives, as a communicator calls them. Arguments have been checked.
//!
//! An `Option` that is `None` stands for `MPI_IN_PLACE`. An argument that the standard calls insignificant on a rank is
//! not looked into there.

use super::blocks::{Blocks, Pieces, packed, stage, unstage};
use super::fold::Operands;
use super::hosts::Level;
use super::inter::{Groups, Root};
use super::neighbour::{self, Neighbours};
use super::peers::{Fault, Peers};
use super::scan::{self, Prefix};
use super::team::{Series, Team};
use super::{allgather, allreduce, alltoall, barrier, bcast, gather, reduce, reduce_scatter, scatter};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::op::Reducer;

/// A place in a communicator's order of collectives. Several may run on it, one after another.
pub struct Ticket {
    team: Team,
    tag: i32,
    fault: Fault,
}

impl Clone for Ticket {
    fn clone(&self) -> Ticket {
        Ticket { team: self.team.clone(), tag: self.tag, fault: Fault::default() }
    }
}

impl Team {
    /// Takes the next place, for work that other collectives may overtake.
    #[inline]
    pub fn begin(&self) -> Ticket {
        self.begin_in(Series::Nonblocking)
    }

    #[inline]
    pub fn begin_in(&self, series: Series) -> Ticket {
        Ticket { team: self.clone(), tag: series.tag(self.next_call(series)), fault: Fault::default() }
    }
}

impl Ticket {
    #[inline]
    pub(super) fn local(&self) -> Peers<'_> {
        Peers { channel: self.team.group(), tag: self.tag | Level::Group as i32, fault: &self.fault }
    }

    /// The two groups, on an intercommunicator.
    #[inline]
    pub(super) fn groups(&self) -> Option<Groups<'_>> {
        let remote =
            Peers { channel: self.team.remote()?, tag: self.tag | Level::BetweenGroups as i32, ..self.local() };
        Some(Groups { team: &self.team, local: self.local(), remote })
    }

    /// Runs an intercommunicator's collective. It is boxed so that the common futures stay small.
    async fn between(&self, collective: impl Future<Output = Result<()>>) -> Result<()> {
        Box::pin(collective).await?;
        self.fault.check()
    }

    pub async fn barrier(&self) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.barrier()).await;
        }
        barrier::run(&self.team, self.local()).await;
        self.fault.check()
    }

    pub async fn bcast(&self, data: Buffer, root: impl Into<Root>) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.bcast(&data, root.into())).await;
        }
        bcast::run(&self.team, self.local(), &data, rank_of(root.into())).await?;
        self.fault.check()
    }

    pub async fn gatherv(&self, mine: Option<Buffer>, all: Blocks<'_>, root: Root) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.gather(&given(mine), all, root)).await;
        }
        gather::run(&self.team, self.local(), mine.as_ref(), all, rank_of(root)).await?;
        self.fault.check()
    }

    pub async fn scatterv(&self, all: Blocks<'_>, mine: Option<Buffer>, root: Root) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.scatter(all, &given(mine), root)).await;
        }
        scatter::run(&self.team, self.local(), all, mine.as_ref(), rank_of(root)).await?;
        self.fault.check()
    }

    pub async fn allgatherv(&self, mine: Option<Buffer>, all: Blocks<'_>) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.allgather(&given(mine), all)).await;
        }
        allgather::run(&self.team, self.local(), mine.as_ref(), all).await?;
        self.fault.check()
    }

    pub async fn alltoallv(&self, send: Option<Blocks<'_>>, recv: Blocks<'_>) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.alltoall(send, recv)).await;
        }
        alltoall::run(&self.team, self.local(), send, recv).await?;
        self.fault.check()
    }

    pub async fn neighbor_alltoallv(&self, neighbours: &Neighbours, send: Blocks<'_>, recv: Blocks<'_>) -> Result<()> {
        neighbour::exchange(self.local(), neighbours, send, recv).await;
        self.fault.check()
    }

    pub async fn reduce(&self, mine: Option<Buffer>, out: Buffer, reducer: &Reducer, root: Root) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.reduce(&given(mine), &out, reducer, root)).await;
        }
        let root = rank_of(root);
        let out = if self.local().rank() == root { out } else { Buffer::empty() };
        let operands = operands(mine, &out, reducer)?;
        reduce::run(&self.team, self.local(), &operands, root).await?;
        unstage(&operands.out, &out);
        self.fault.check()
    }

    pub async fn allreduce(&self, mine: Option<Buffer>, out: Buffer, reducer: &Reducer) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.allreduce(&given(mine), &out, reducer)).await;
        }
        let operands = operands(mine, &out, reducer)?;
        allreduce::run(&self.team, self.local(), &operands).await?;
        unstage(&operands.out, &out);
        self.fault.check()
    }

    /// `lengths` gives the bytes of each rank's result. `out` may overlap `mine`, as it does in place.
    pub async fn reduce_scatter(
        &self,
        mine: Buffer,
        out: Buffer,
        lengths: impl Iterator<Item = usize>,
        reducer: &Reducer,
    ) -> Result<()> {
        if let Some(groups) = self.groups() {
            return self.between(groups.reduce_scatter(&mine, &out, lengths, reducer)).await;
        }
        let mine = Pieces::with_lengths(packed(&mine)?, lengths);
        let is_usable = out.contiguous().is_some() && !out.overlaps(&mine.whole);
        let result = if is_usable { out.clone() } else { Buffer::scratch(out.len())? };
        reduce_scatter::run(&self.team, self.local(), reducer, &mine, &result).await?;
        if !is_usable {
            out.copy_from(&result);
        }
        self.fault.check()
    }

    pub async fn scan(&self, mine: Option<Buffer>, out: Buffer, reducer: &Reducer, prefix: Prefix) -> Result<()> {
        let has_result = prefix == Prefix::Inclusive || self.local().rank() > 0;
        let (mine, out) = if has_result { (mine, out) } else { (mine.or(Some(out)), Buffer::empty()) };
        let operands = operands(mine, &out, reducer)?;
        scan::run(&self.team, self.local(), &operands, prefix).await?;
        unstage(&operands.out, &out);
        self.fault.check()
    }
}

#[inline]
fn operands<'a>(mine: Option<Buffer>, out: &Buffer, reducer: &'a Reducer) -> Result<Operands<'a>> {
    let (mine, out) = match mine {
        Some(mine) => (packed(&mine)?, stage(out)?),
        None => packed(out).map(|both| (both.clone(), both))?,
    };
    Ok(Operands { reducer, mine, out })
}

/// Between groups nothing is in place, so a buffer can be missing only where it is insignificant.
fn given(buffer: Option<Buffer>) -> Buffer {
    buffer.unwrap_or_else(Buffer::empty)
}

fn rank_of(root: Root) -> u32 {
    match root {
        Root::Rank(rank) => rank,
        Root::Here | Root::Nearby => unreachable!("only an intercommunicator has such a root"),
    }
}

//! Joining two groups through their leaders, and merging them.

use super::Comm;
use super::contexts::Block;
use super::wire::{decode, encode, pool, share};
use crate::ensure;
use crate::error::Result;
use crate::group::{Group, ProcName};
use crate::pml::Context;
use std::rc::Rc;

impl Comm {
    /// Collective: the intercommunicator between this group and another that makes the same call.
    ///
    /// `exchange` runs at the leader alone. It carries bytes to the other leader and returns that one's: once, and
    /// a second time if several jobs are involved. If it fails, every member gets its error.
    pub async fn meet(
        &self,
        leader: u32,
        mut exchange: impl AsyncFnMut(Vec<u8>) -> Result<Vec<u8>>,
    ) -> Result<Rc<Comm>> {
        self.require_intra()?;
        let (pml, ticket) = (self.pml, self.team().begin());
        let is_leader = self.rank == leader;
        let ours: Vec<ProcName> = self.group.iter().map(|proc| pml.name_of(proc)).collect();
        let proposal = Block::reserve(pml).first().0;
        let theirs = if is_leader { Some(exchange(encode(&(proposal, ours))).await) } else { None };
        let choose = |(block, names): (u64, Vec<ProcName>)| (block.min(proposal), names);
        let (block, names) = share(&ticket, leader, theirs.map(|theirs| decode(&theirs?).map(choose))).await?;

        let job = pml.name_of(pml.me()).job;
        if self.is_dynamic() || names.iter().any(|name| name.job != job) {
            let ours = pool(&ticket, pml.card(pml.me())).await?;
            let theirs = if is_leader { Some(exchange(encode(&ours)).await) } else { None };
            let cards: Vec<Vec<u8>> = share(&ticket, leader, theirs.map(|theirs| decode(&theirs?))).await?;
            for (&name, card) in names.iter().zip(&cards).filter(|(name, _)| name.job != job) {
                pml.introduce(name, card)?;
            }
        }
        let remote = Group::from_procs(names.into_iter().map(|name| pml.proc_of(name)));
        ensure!(remote.is_disjoint_from(&self.group), Comm, "the local and the remote group have a process in common");
        Ok(self.child(self.group.clone(), Some(remote)).activated(Block::starting_at(Context(block))))
    }

    /// `MPI_Intercomm_merge`.
    pub async fn merge(&self, high: bool) -> Result<Rc<Comm>> {
        self.require_inter()?;
        let all = pool(&self.everyone().begin(), Ok((high, Block::reserve(self.pml).first().0))).await?;
        let (local, remote) = self.side_offsets();
        let local_first = (all[local as usize].0, local) < (all[remote as usize].0, remote);
        Ok(self.child(self.joined(local_first), None).activated(Block::starting_at(Context(all[0].1))))
    }
}

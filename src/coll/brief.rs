//! Blocking collectives of a few bytes among a few ranks, where setting up a future takes longer than the messages.
//!
//! These send exactly what the direct module does, so each rank may take this path or not, whatever the others do.

use super::hosts::Level;
use super::peers::{Fault, Peers};
use super::table::{FEW, Module};
use super::team::{Series, Team};
use crate::datatype::Plain;
use crate::error::Result;
use crate::op::Reducer;
use crate::sys::copy;
use std::mem::MaybeUninit;

const LONGEST_TERM: usize = 256;

/// A block for each rank of a team that [`is_few`](Team::is_few).
pub type FewBlocks = [Plain; FEW as usize];

impl Team {
    #[inline(always)]
    pub fn is_few(&self) -> bool {
        self.remote().is_none() && self.table().is_few()
    }

    /// Sends to all others, does `meanwhile`, and receives from them. `None` is no message.
    #[inline(always)]
    fn exchange(
        &self,
        send: impl Fn(u32) -> Option<Plain>,
        meanwhile: impl FnOnce(),
        recv: impl Fn(u32) -> Option<Plain>,
    ) -> Result<()> {
        let fault = Fault::default();
        let peers =
            Peers { channel: self.group(), tag: self.next_tag(Series::Blocking) | Level::Group as i32, fault: &fault };
        let mut round = peers.round();
        for dest in peers.others() {
            if let Some(data) = send(dest)
                && !peers.channel.try_send_plain(dest, peers.tag, data)
            {
                round.send(dest, data.into());
            }
        }
        meanwhile();
        for source in peers.others() {
            if let Some(room) = recv(source)
                && !(round.is_empty() && peers.channel.try_recv_plain(source, peers.tag, room).is_some())
            {
                round.post(source, room.into());
            }
        }
        if !round.is_empty() {
            peers.channel.pml.block_on(round.finish());
        }
        fault.check()
    }

    pub fn brief_barrier(&self) -> Result<()> {
        self.exchange(|_| Some(Plain::EMPTY), || (), |_| Some(Plain::EMPTY))
    }

    /// Every rank's `mine`.
    #[inline]
    pub fn brief_allgather<const N: usize>(&self, mine: [u8; N]) -> Result<[[u8; N]; FEW as usize]> {
        let mut all = [mine; FEW as usize];
        let blocks = all.as_mut_ptr();
        // SAFETY: there is a block for each of the few ranks, and the exchange is over before they go.
        let block = |rank: u32| Some(unsafe { Plain::from_raw(blocks.add(rank as usize).cast(), N) });
        self.exchange(|_| block(self.group().rank), || (), block).map(|()| all)
    }

    /// `None` if it is a case for [`Ticket::alltoallv`](super::Ticket::alltoallv).
    #[inline]
    pub fn brief_alltoallv(&self, send: &FewBlocks, recv: &FewBlocks) -> Option<Result<()>> {
        let me = self.group().rank as usize;
        let (mine, own) = (send[me], recv[me]);
        // SAFETY: the block fits, as is checked next.
        let keep_own = || unsafe { std::ptr::copy(mine.start(), own.start(), mine.size()) };
        let keep_own = || {
            if mine.size() != 0 {
                keep_own()
            }
        };
        let message = |blocks: &FewBlocks, rank: u32| Some(blocks[rank as usize]).filter(|block| block.size() != 0);
        (mine.size() <= own.size())
            .then(|| self.exchange(|dest| message(send, dest), keep_own, |source| message(recv, source)))
    }

    /// `mine` and `out` have one length, and may be the same. `None` if it is a case for
    /// [`Ticket::allreduce`](super::Ticket::allreduce).
    #[inline]
    pub fn brief_allreduce(&self, mine: Plain, out: Plain, reducer: &Reducer) -> Option<Result<()>> {
        let (me, size, len) = (self.group().rank, self.group().peers.size(), mine.size());
        if !(1..=LONGEST_TERM).contains(&len) || self.table().allreduce(len) != Module::Direct {
            return None;
        }
        let mut terms = [MaybeUninit::<[u128; LONGEST_TERM / 16]>::uninit(); FEW as usize];
        let terms = terms.as_mut_ptr();
        let term = |rank: u32| terms.wrapping_add(rank as usize).cast::<u8>();
        // SAFETY: there is a term of `len` bytes for each of the few ranks, and the exchange is over before they go.
        unsafe {
            let keep_own = || copy::bytes(mine.start(), term(me), len);
            if let failure @ Err(_) =
                self.exchange(|_| Some(mine), keep_own, |source| Some(Plain::from_raw(term(source), len)))
            {
                return Some(failure);
            }
            // The one tree, which for four ranks at most is neighbours first, and then the two halves.
            if size > 2 {
                (0..size / 2)
                    .for_each(|pair| reducer.apply_raw(term(2 * pair), term(2 * pair + 1), term(2 * pair), len));
            }
            reducer.apply_raw(term(0), term(size.div_ceil(2)), out.start(), len);
        }
        Some(Ok(()))
    }
}

//! Blocking collectives of a few bytes among a few ranks, where setting up a future takes longer than the messages.
//!
//! These send exactly what the direct module does, or swap a word with those that do likewise. So each rank may take
//! this path or not, whatever the others do.

use super::hosts::Level;
use super::peers::{Fault, Peers};
use super::scan::Prefix;
use super::table::{FEW, Module};
use super::team::{Series, Team};
use crate::datatype::Plain;
use crate::error::Result;
use crate::op::Reducer;
use crate::pml::{Swap, Traffic};
use crate::sys::copy;
use std::mem::MaybeUninit;

const LONGEST_TERM: usize = 2 << 10;
const LONGEST_BCAST: usize = 8 << 10;
const WORD: usize = size_of::<u64>();

/// A block for each rank of a team that [`is_few`](Team::is_few).
pub type FewBlocks = [Plain; FEW as usize];
type Words = [u64; FEW as usize];

impl Team {
    #[inline(always)]
    pub fn is_few(&self) -> bool {
        self.remote().is_none() && self.table().is_few()
    }

    /// Sends to all others, does `meanwhile`, and receives from them. `None` is no message.
    #[inline(always)]
    fn exchange(
        &self,
        call: u64,
        send: impl Fn(u32) -> Option<Plain>,
        meanwhile: impl FnOnce(),
        recv: impl Fn(u32) -> Option<Plain>,
    ) -> Result<()> {
        let fault = Fault::default();
        let peers = Peers { channel: self.group(), tag: tag_of(call), fault: &fault };
        let mut round = peers.round();
        for dest in peers.others() {
            if let Some(data) = send(dest)
                && !peers.channel.try_send_plain(dest, peers.tag, data, Traffic::TwoWay)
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

    /// Fills in every rank's word, of which the first `len` bytes count. A copy of the array would have to wait for the
    /// stores that fill it.
    #[inline(always)]
    fn swap_words(&self, mine: u64, len: usize, words: &mut Words) -> Result<()> {
        let (channel, call) = (self.group(), self.next_call(Series::Blocking));
        let mut missing = u32::MAX;
        words.fill(mine);
        match (channel.swap(call, tag_of(call), len), channel.peers.size()) {
            (Some(swap), 2) => missing = swap_with(swap, [channel.rank ^ 1], mine, words),
            (Some(swap), 3) => missing = swap_with(swap, [1, 2].map(|step| (channel.rank + step) % 3), mine, words),
            (Some(swap), 4) => missing = swap_with(swap, [1, 2, 3].map(|step| channel.rank ^ step), mine, words),
            _ => {}
        }
        if missing == 0 { Ok(()) } else { self.exchange_words(call, words, len, missing) }
    }

    /// `partners` has a bit for each rank.
    #[inline(never)]
    fn exchange_words(&self, call: u64, words: &mut Words, len: usize, partners: u32) -> Result<()> {
        let words = words.as_mut_ptr();
        // SAFETY: there is a word for each of the few ranks, and the exchange is over before they go.
        let word = |rank: u32| unsafe { Plain::from_raw(words.add(rank as usize).cast(), len) };
        let if_partner = |rank: u32, word| (partners >> rank & 1 != 0).then_some(word);
        self.exchange(
            call,
            |dest| if_partner(dest, word(self.group().rank)),
            || (),
            |source| if_partner(source, word(source)),
        )
    }

    /// Blocks.
    pub fn barrier(&self) -> Result<()> {
        if self.is_few() {
            self.fast_path_barrier()
        } else {
            self.group().pml.block_on(self.begin_in(Series::Blocking).barrier())
        }
    }

    pub fn fast_path_barrier(&self) -> Result<()> {
        self.swap_words(0, 0, &mut Words::default())
    }

    /// Every rank's `mine`.
    pub fn fast_path_allgather_words(&self, mine: u64, all: &mut Words) -> Result<()> {
        self.swap_words(mine, WORD, all)
    }

    /// Every rank's `mine`.
    #[inline]
    pub fn fast_path_allgather<const N: usize>(&self, mine: [u8; N]) -> Result<[[u8; N]; FEW as usize]> {
        let mut all = [mine; FEW as usize];
        let blocks = all.as_mut_ptr();
        // SAFETY: there is a block for each of the few ranks, and the exchange is over before they go.
        let block = |rank: u32| Some(unsafe { Plain::from_raw(blocks.add(rank as usize).cast(), N) });
        self.exchange(self.next_call(Series::Blocking), |_| block(self.group().rank), || (), block).map(|()| all)
    }

    /// `None` if it is a case for [`Ticket::bcast`](super::Ticket::bcast).
    #[inline]
    pub fn fast_path_bcast(&self, data: Plain, root: u32) -> Option<Result<()>> {
        let is_root = self.group().rank == root;
        (1..=LONGEST_BCAST).contains(&data.size()).then(|| {
            self.exchange(
                self.next_call(Series::Blocking),
                |_| is_root.then_some(data),
                || (),
                |source| (source == root).then_some(data),
            )
        })
    }

    /// Gathers and scatters are this too, with some blocks empty. `None` if it is a case for a [`Ticket`](super::Ticket).
    #[inline]
    pub fn fast_path_alltoallv(&self, send: &FewBlocks, recv: &FewBlocks) -> Option<Result<()>> {
        let me = self.group().rank as usize;
        let (mine, own) = (send[me], recv[me]);
        // SAFETY: the block fits, as is checked next.
        let keep_own = || unsafe { copy::local(mine.start(), own.start(), mine.size()) };
        let message = |blocks: &FewBlocks, rank: u32| Some(blocks[rank as usize]).filter(|block| block.size() != 0);
        // An allgather may do better to stage its block.
        (mine.size() <= own.size() && !self.table().is_staged(own.size())).then(|| {
            self.exchange(
                self.next_call(Series::Blocking),
                |dest| message(send, dest),
                keep_own,
                |source| message(recv, source),
            )
        })
    }

    /// `mine` and `out` have one length, and may be the same. `None` if it is a case for
    /// [`Ticket::allreduce`](super::Ticket::allreduce).
    #[inline]
    pub fn fast_path_allreduce(&self, mine: Plain, out: Plain, reducer: &Reducer) -> Option<Result<()>> {
        debug_assert!(self.table().allreduce(LONGEST_TERM) == Module::Direct);
        match mine.size() {
            len if len == 0 || len > LONGEST_TERM => None,
            ..=WORD => Some(self.allreduce_word(mine, out, reducer)),
            _ => Some(self.fold_terms(mine, out, reducer, |_| self.group().peers.size())),
        }
    }

    #[inline(always)]
    fn allreduce_word(&self, mine: Plain, out: Plain, reducer: &Reducer) -> Result<()> {
        let (mut word, mut words) = ([0; WORD], Words::default());
        // SAFETY: the vector fits a word, and there is one for each of the few ranks.
        unsafe {
            copy::short(mine.start(), word.as_mut_ptr(), mine.size().min(WORD));
            self.swap_words(u64::from_ne_bytes(word), mine.size(), &mut words)?;
            fold(words.as_mut_ptr(), self.group().peers.size(), out, reducer);
        }
        Ok(())
    }

    /// Only the root's `out` counts. `None` if it is a case for [`Ticket::reduce`](super::Ticket::reduce).
    #[inline]
    pub fn fast_path_reduce(&self, mine: Plain, out: Plain, reducer: &Reducer, root: u32) -> Option<Result<()>> {
        debug_assert!(self.table().reduce(LONGEST_TERM) == Module::Direct);
        let count_at = |rank| if rank == root { self.group().peers.size() } else { 0 };
        (1..=LONGEST_TERM).contains(&mine.size()).then(|| self.fold_terms(mine, out, reducer, count_at))
    }

    /// `None` if it is a case for [`Ticket::scan`](super::Ticket::scan).
    #[inline]
    pub fn fast_path_scan(&self, mine: Plain, out: Plain, reducer: &Reducer, prefix: Prefix) -> Option<Result<()>> {
        debug_assert!(self.table().scan(LONGEST_TERM) == Module::Direct);
        let count_at = |rank| rank + u32::from(prefix == Prefix::Inclusive);
        (1..=LONGEST_TERM).contains(&mine.size()).then(|| self.fold_terms(mine, out, reducer, count_at))
    }

    /// Each rank's result is the reduction of the terms of the first `count_at` ranks. With none, `out` is not written.
    #[inline(never)]
    fn fold_terms(&self, mine: Plain, out: Plain, reducer: &Reducer, count_at: impl Fn(u32) -> u32) -> Result<()> {
        let (call, me, len) = (self.next_call(Series::Blocking), self.group().rank, mine.size());
        let (mut terms, count) = ([MaybeUninit::<[u128; LONGEST_TERM / 16]>::uninit(); FEW as usize], count_at(me));
        let terms = terms.as_mut_ptr();
        let term = |rank: u32| terms.wrapping_add(rank as usize).cast::<u8>();
        // SAFETY: there is a term of `len` bytes for each of the few ranks, and the exchange is over before they go.
        unsafe {
            let keep_own = || copy::bytes(mine.start(), term(me), if me < count { len } else { 0 });
            let room = |source| (source < count).then(|| Plain::from_raw(term(source), len));
            self.exchange(call, |dest| (me < count_at(dest)).then_some(mine), keep_own, room)?;
            match count {
                0 => {}
                1 => copy::bytes(term(0), out.start(), len),
                _ => fold(terms, count, out, reducer),
            }
        }
        Ok(())
    }
}

/// The one tree, which for four ranks at most is neighbours first, and then the two halves.
///
/// # Safety
/// There must be `count` terms, two or more, each of which starts with as many bytes as `out` has.
#[inline(always)]
unsafe fn fold<T>(terms: *mut T, count: u32, out: Plain, reducer: &Reducer) {
    let (term, len) = (|rank: u32| terms.wrapping_add(rank as usize).cast::<u8>(), out.size());
    // SAFETY: passed on from the caller.
    unsafe {
        if count > 2 {
            (0..count / 2).for_each(|pair| reducer.apply_raw(term(2 * pair), term(2 * pair + 1), term(2 * pair), len));
        }
        reducer.apply_raw(term(0), term(count.div_ceil(2)), out.start(), len);
    }
}

/// Gives a bit for each of the `others` whose word has to come by message.
#[inline(always)]
fn swap_with<const N: usize>(swap: Swap<'_>, others: [u32; N], mine: u64, words: &mut Words) -> u32 {
    let (mut given, mut missing) = ([None; N], 0);
    for index in 0..N {
        given[index] = swap.give(others[index], mine);
    }
    for (source, neighbour) in others.into_iter().zip(given) {
        match neighbour {
            Some(neighbour) if let Some(word) = swap.take(source, neighbour) => words[source as usize] = word,
            _ => missing |= 1 << source,
        }
    }
    missing
}

#[inline(always)]
fn tag_of(call: u64) -> i32 {
    Series::Blocking.tag(call) | Level::Group as i32
}

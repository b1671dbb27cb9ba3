//! Bounce cells: room for a payload, which stays with its receiver, who uses it for the next one that it sends.
//!
//! ```text
//! | rank 0's first cells | rank 1's first cells | ...      a cell has one owner at a time, and moves with its frame
//! ```
//!
//! A line of a ring goes to the consumer's core and has to be fetched back. A cell's lines are in the cache of the core
//! that writes them next, so ranks that both send and receive move half as many. One-way traffic runs out of cells, and
//! goes through the ring. A rank that has plenty, such as the root of a gather, returns further ones to their first owners.

use crate::sys::Shared;
use crate::tuning::CELL;
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub const CELLS_PER_RANK: usize = 16;
/// All the cells of two ranks, which therefore never return any.
const MOST_KEPT: usize = 2 * CELLS_PER_RANK;

#[repr(C, align(4096))]
pub struct BounceCell(UnsafeCell<[u8; CELL]>);

// SAFETY: a cell of bytes.
unsafe impl Shared for BounceCell {}

impl BounceCell {
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.0.get().cast()
    }
}

/// A bit for each of a rank's first cells that has been returned to it.
#[derive(Default)]
#[repr(C, align(128))]
pub struct ReturnedCells(AtomicU32);

// SAFETY: one atomic word, and zero is none.
unsafe impl Shared for ReturnedCells {}

#[derive(Default)]
pub struct FreeCells {
    /// The indices of the cells that a rank owns, descending. It uses the lowest first, so that few are in use, and a
    /// long message is one run of addresses, which the prefetcher of a far core needs to get up to speed.
    owned: std::vec::Vec<u32>,
    returned: &'static [ReturnedCells],
    rank: Option<usize>,
}

impl FreeCells {
    /// With the first cells of `rank`, if any.
    pub fn new(returned: &'static [ReturnedCells], rank: Option<usize>) -> FreeCells {
        let first = rank.map_or(0..0, |rank| rank * CELLS_PER_RANK..(rank + 1) * CELLS_PER_RANK);
        FreeCells { owned: first.rev().map(|cell| cell as u32).collect(), returned, rank }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.owned.is_empty()
    }

    /// Takes back what has been returned, if the rank has no other cells.
    #[inline(always)]
    pub fn refill(&mut self) {
        if self.owned.is_empty()
            && let Some(rank) = self.rank.filter(|&rank| self.returned[rank].0.load(Relaxed) != 0)
        {
            self.take_returned(rank);
        }
    }

    /// Acquire pairs with the Release in `give_back`.
    #[cold]
    fn take_returned(&mut self, rank: usize) {
        let bits = self.returned[rank].0.swap(0, Acquire);
        let cells = (0..CELLS_PER_RANK).rev().filter(|cell| bits >> cell & 1 != 0);
        self.owned.extend(cells.map(|cell| (rank * CELLS_PER_RANK + cell) as u32));
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<u32> {
        self.owned.pop()
    }

    /// # Safety
    /// No other rank may use the cell until it is sent again.
    #[inline(always)]
    pub unsafe fn push(&mut self, index: u32) {
        match self.owned.last() {
            _ if self.owned.len() >= MOST_KEPT => self.give_back(index),
            Some(&lowest) if lowest < index => self.owned.insert(self.owned.partition_point(|&own| own > index), index),
            _ => self.owned.push(index),
        }
    }

    #[inline(never)]
    fn give_back(&self, index: u32) {
        let index = index as usize;
        self.returned[index / CELLS_PER_RANK].0.fetch_or(1 << (index % CELLS_PER_RANK), Release);
    }
}

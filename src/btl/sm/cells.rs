//! Bounce cells: room for a payload, which stays with its receiver, who uses it for the next one that it sends.
//!
//! ```text
//! | rank 0's first cells | rank 1's first cells | ...      a cell has one owner at a time, and moves with its frame
//! ```
//!
//! A line of a ring goes to the consumer's core and has to be fetched back. A cell's lines are in the cache of the core
//! that writes them next, so ranks that both send and receive move half as many. One-way traffic runs out of cells, and
//! goes through the ring.

use crate::sys::Shared;
use crate::tuning::CELL;
use std::cell::UnsafeCell;

pub const CELLS_PER_RANK: usize = 16;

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

/// The indices of the cells that a rank owns, descending. It uses the lowest first, so that few are in use, and a long
/// message is one run of addresses, which the prefetcher of a far core needs to get up to speed.
#[derive(Default)]
pub struct FreeCells(std::vec::Vec<u32>);

impl FreeCells {
    pub fn first_of(rank: usize) -> FreeCells {
        FreeCells((0..CELLS_PER_RANK).rev().map(|cell| (rank * CELLS_PER_RANK + cell) as u32).collect())
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<u32> {
        self.0.pop()
    }

    /// # Safety
    /// No other rank may use the cell until it is sent again.
    #[inline(always)]
    pub unsafe fn push(&mut self, index: u32) {
        match self.0.last() {
            Some(&lowest) if lowest < index => self.0.insert(self.0.partition_point(|&own| own > index), index),
            _ => self.0.push(index),
        }
    }
}

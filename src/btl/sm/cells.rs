//! Cells: room for a payload that stays with its receiver, who uses it for the next one that it sends.
//!
//! A line of a ring goes to the consumer's core and has to be fetched back. A cell's lines are in the cache of the core
//! that writes them next, so ranks that both send and receive move half as many. One-way traffic runs out of cells, and
//! goes through the ring.
//!
//! Cells lie end to end, and a rank uses the lowest that it has. So few are in use, and a long message is one run of
//! addresses, which the prefetcher of a far core needs to get up to speed.
//!
//! Where the receiver is likely to be waiting, a long payload is announced *early*, when its first piece is on the cell,
//! and is copied out as it is copied in.

use crate::sys::copy::LINE;
use crate::sys::host_memory::Shared;
use crate::sys::tuning::Tuning;
use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub const CELL: usize = 32 << 10;
/// What each rank starts with.
pub const CELLS_PER_RANK: usize = 16;
const _: () = assert!(Tuning::CLUSTERS.one_way_on_cells.end == 2 * CELLS_PER_RANK * CELL + 1);

/// A sender that takes longer than this has lost its CPU.
const LOOKS_BEFORE_YIELD: u32 = 1024;

/// More pieces gain nothing, as telling of one costs as much as copying a kilobyte or two.
#[inline(always)]
pub fn piece_of(len: usize) -> usize {
    len.div_ceil(4).next_multiple_of(LINE).min(len)
}

/// When the consumer is told of a payload.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Announce {
    Early,
    WhenWhole,
}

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

/// For each cell, how much is written of a payload that was announced early, once that is more than its first piece.
#[repr(C, align(128))]
pub struct Gauge {
    filled: AtomicU32,
}

// SAFETY: an atomic, which is zero at rest.
unsafe impl Shared for Gauge {}

impl Gauge {
    /// Has `write` add all but the first piece of an announced payload.
    #[inline(always)]
    pub fn fill_rest(&self, len: usize, write: impl Fn(Range<usize>)) {
        let (piece, mut at) = (piece_of(len), piece_of(len));
        while at < len {
            let end = len.min(at + piece);
            write(std::mem::replace(&mut at, end)..end);
            self.filled.store(end as u32, Release);
        }
    }

    /// Shows `read` the parts of an announced payload as they are written. Its sender does nothing else meanwhile.
    #[inline(always)]
    pub fn follow(&self, len: usize, mut read: impl FnMut(Range<usize>)) {
        let (mut at, mut futile_looks) = (piece_of(len), 0);
        read(0..at);
        while at < len {
            // Acquire pairs with the Release in `fill_rest`.
            match self.filled.load(Acquire) as usize {
                end if end > at => read(std::mem::replace(&mut at, end)..end),
                _ if futile_looks == LOOKS_BEFORE_YIELD => std::thread::yield_now(),
                _ => {
                    futile_looks += 1;
                    std::hint::spin_loop();
                }
            }
        }
    }

    /// Once for each payload that was announced early, before the cell is used again.
    #[inline(never)]
    pub fn clear(&self, len: usize) {
        self.follow(len, |_| ());
        self.filled.store(0, Relaxed);
    }
}

/// A cell that nobody else may touch, by its place among those of the host.
pub struct Held(u32);

/// The cells of a rank, with the lowest on top.
#[derive(Default)]
pub struct Stack {
    cells: std::vec::Vec<Held>,
    /// How many more it has lately given than got. The cells that a one-way stream has left elsewhere do not count.
    lead: u8,
}

const LONGEST_LEAD: u8 = 4;

impl Stack {
    pub fn dealt_to(rank: usize) -> Stack {
        let cells = (0..CELLS_PER_RANK).rev().map(|cell| Held((rank * CELLS_PER_RANK + cell) as u32)).collect();
        Stack { cells, lead: 0 }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.cells.len()
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Held> {
        self.lead = LONGEST_LEAD.min(self.lead + 1);
        self.cells.pop()
    }

    #[inline(always)]
    pub fn has_given_enough(&self) -> bool {
        self.lead == LONGEST_LEAD || self.cells.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Held) {
        self.lead = self.lead.saturating_sub(1);
        if self.cells.last().is_some_and(|top| top.0 < cell.0) { self.slip_in(cell) } else { self.cells.push(cell) }
    }

    #[inline(never)]
    fn slip_in(&mut self, cell: Held) {
        self.cells.insert(self.cells.partition_point(|held| held.0 > cell.0), cell);
    }
}

/// The cells that a payload may go on, and when it is announced if it does.
pub type Choice<'a> = Option<(&'a mut Stack, Announce)>;

impl Held {
    /// # Safety
    /// The number must come from [`give_up`](Self::give_up), and be used once.
    #[inline]
    pub unsafe fn take_over(number: u32) -> Held {
        Held(number)
    }

    #[inline]
    pub fn give_up(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn index(&self) -> usize {
        self.0 as usize
    }
}

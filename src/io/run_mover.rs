//! Moving many runs of a file with few system calls, and without touching the bytes between them.
//!
//! Reading the gaps and writing them back would need a lock that every other writer respects. Instead, runs that lie
//! close together are stored through a `mapping` where that is safe, and the others go to the kernel in batches (`aio`).

use super::amode::Direction;
use super::mapping::LONGEST_SPAN;
use super::run::Run;
use super::storage::Storage;
use crate::datatype::Buffer;
use crate::error::Result;

/// So many are collected at a time.
const MOST_RUNS: usize = 4096;
/// Fewer take a system call each.
const LEAST_RUNS: usize = 8;
/// The fault of a page costs about as much as two writes.
const LONGEST_MAPPED_PERIOD: u64 = 2 << 10;
const _: () = assert!(MOST_RUNS as u64 * LONGEST_MAPPED_PERIOD <= LONGEST_SPAN);

/// Takes runs one by one, up to the first that fails or falls short.
pub(super) struct RunMover<'a> {
    storage: &'a Storage,
    direction: Direction,
    is_ascending: bool,
    runs: Vec<Run>,
    /// The bytes of the runs before those, and how many of them were moved.
    wanted: usize,
    moved: Result<usize>,
}

impl<'a> RunMover<'a> {
    pub fn new(storage: &'a Storage, direction: Direction, is_ascending: bool) -> RunMover<'a> {
        RunMover { storage, direction, is_ascending, runs: Vec::new(), wanted: 0, moved: Ok(0) }
    }

    /// # Safety
    /// The run is not empty, and its memory must be valid until the mover is [finished](Self::finish).
    #[inline]
    pub unsafe fn push(&mut self, run: Run) {
        self.runs.push(run);
        if self.runs.len() == MOST_RUNS {
            self.flush();
        }
    }

    /// Gives the bytes moved.
    pub fn finish(mut self) -> Result<usize> {
        self.flush();
        self.moved
    }

    fn flush(&mut self) {
        let len = bytes_in(&self.runs);
        if self.moved.as_ref().is_ok_and(|&moved| moved == self.wanted) {
            let moved = match self.direction {
                Direction::Write if self.is_ascending && self.runs.len() >= LEAST_RUNS => self.write().map(|()| len),
                _ => self.by_kernel(&self.runs),
            };
            self.moved = moved.map(|more| self.wanted + more);
        }
        self.wanted += len;
        self.runs.clear();
    }

    fn write(&self) -> Result<()> {
        let mut others = Vec::new();
        for close in self.runs.chunk_by(|run, next| next.at - run.at <= LONGEST_MAPPED_PERIOD) {
            let (last, rest) = close.split_last().expect("a chunk is not empty");
            if close.len() < LEAST_RUNS || !self.storage.may_be_mapped() {
                others.extend(close);
                continue;
            }
            // The last run makes the file long enough to hold the rest, and renews its time of modification.
            self.by_kernel(&[*last])?;
            // SAFETY: by the contract of `push`.
            if !unsafe { self.storage.write_mapped(rest) } {
                others.extend(rest);
            }
        }
        self.by_kernel(&others).map(drop)
    }

    fn by_kernel(&self, runs: &[Run]) -> Result<usize> {
        // A batch goes on past a read that falls short, so only later runs that lie past the end too may be in it.
        let is_batch = runs.len() >= LEAST_RUNS && self.is_ascending;
        // SAFETY: by the contract of `push`.
        let whole = if is_batch { unsafe { self.storage.move_batch(self.direction, runs)? } } else { 0 };
        let (whole, rest) = runs.split_at(whole);
        let mut moved = bytes_in(whole);
        for &Run { at, start, len } in rest {
            // SAFETY: likewise.
            let bytes = unsafe { Buffer::from_raw(start, len) };
            let more = match self.direction {
                Direction::Read => self.storage.read(at, &bytes)?,
                Direction::Write => self.storage.write(at, &bytes).map(|()| len)?,
            };
            moved += more;
            if more < len {
                break;
            }
        }
        Ok(moved)
    }
}

fn bytes_in(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.len).sum()
}

//! One rank moves a range of its stream by itself.

use super::amode::Direction;
use super::staging::StagingBuffer;
use super::storage::Storage;
use super::view::Tiling;
use crate::datatype::Buffer;
use crate::error::Result;
use std::ops::Range;

/// The most memory that an access borrows.
const STEP: usize = 4 << 20;
/// A system call costs about as much as copying this many bytes.
const CALL_COST: u64 = 4 << 10;

/// A range of a stream, and the memory for its bytes.
pub(super) struct RangeIo<'a> {
    pub storage: &'a Storage,
    pub tiling: &'a Tiling,
    pub range: Range<usize>,
    pub data: &'a Buffer,
    pub direction: Direction,
}

impl RangeIo<'_> {
    /// Where the range lies in the file.
    pub fn span(&self) -> Range<u64> {
        if self.range.is_empty() { 0..0 } else { self.tiling.span(&self.range).expect("a checked range") }
    }

    /// Returns the bytes moved. They are fewer than asked for only if a read meets the end of the file.
    pub fn run(&self) -> Result<usize> {
        let (span, runs) = (self.span(), self.tiling.runs_in(self.range.len()) as u64);
        let is_sieved = self.tiling.is_ascending && runs > 2 && (span.end - span.start) / runs <= CALL_COST;
        match self.direction {
            _ if runs == 0 => Ok(0),
            Direction::Read if is_sieved => self.sieve(&span),
            _ => self.by_runs(),
        }
    }

    /// Reads the gaps too. A write cannot do likewise: another process may be writing there.
    fn sieve(&self, span: &Range<u64>) -> Result<usize> {
        let mut done = 0;
        while done < self.range.len() {
            let rest = self.range.start + done..self.range.end;
            let start = self.tiling.position(rest.start);
            let staged = StagingBuffer::read(self.storage, start..span.end.min(start + STEP as u64))?;
            let bytes = staged.extract(self.tiling, rest)?;
            if bytes.is_empty() {
                break;
            }
            self.data.store_part(done, &bytes);
            done += bytes.len();
        }
        Ok(done)
    }

    fn by_runs(&self) -> Result<usize> {
        let len = self.range.len();
        if self.data.contiguous().is_some() {
            return self.move_runs(0, &self.data.slice(0, len));
        }
        for done in (0..len).step_by(STEP) {
            let part = done..len.min(done + STEP);
            let stage = match self.direction {
                Direction::Read => Buffer::scratch(part.len())?,
                Direction::Write => self.data.packed_part(part)?,
            };
            let moved = self.move_runs(done, &stage)?;
            if self.direction == Direction::Read {
                self.data.store_part(done, &stage.slice(0, moved));
            }
            if moved < stage.len() {
                return Ok(done + moved);
            }
        }
        Ok(len)
    }

    /// One system call for each run of the file, up to the first that fails or falls short.
    fn move_runs(&self, offset: usize, bytes: &Buffer) -> Result<usize> {
        let (start, mut wanted, mut moved) = (self.range.start + offset, 0, Ok(0));
        self.tiling.for_each_run(start..start + bytes.len(), |at, len| {
            if moved.as_ref().is_ok_and(|&moved| moved == wanted) {
                let run = bytes.slice(wanted, len);
                let outcome = match self.direction {
                    Direction::Read => self.storage.read(at, &run),
                    Direction::Write => self.storage.write(at, &run).map(|()| len),
                };
                moved = outcome.map(|more| wanted + more);
            }
            wanted += len;
        });
        moved
    }
}

//! Writing to a local file by stores to its pages in the cache, which change no other bytes.

use super::run::Run;
use crate::sys::numa::page_size;
use memmap2::{Advice, MmapOptions, MmapRaw};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Of the runs of one write.
pub(super) const LONGEST_SPAN: u64 = 8 << 20;

/// A part of a file. It serves later writes nearby too, which then find their pages mapped.
pub(super) struct Mapping {
    offset: u64,
    memory: MmapRaw,
}

impl Mapping {
    /// Covers any runs that start at `at`.
    pub fn around(file: &File, at: u64) -> io::Result<Mapping> {
        let offset = at - at % LONGEST_SPAN;
        let map = |file: &File| MmapOptions::new().offset(offset).len(2 * LONGEST_SPAN as usize).map_raw(file);
        // Mapping takes the right to read.
        let memory = match OFlag::from_bits_retain(fcntl(file, FcntlArg::F_GETFL)?) & OFlag::O_ACCMODE {
            OFlag::O_RDWR => map(file)?,
            _ => map(&File::options().read(true).write(true).open(format!("/proc/self/fd/{}", file.as_raw_fd()))?)?,
        };
        // A child would keep a deleted file's space.
        memory.advise(Advice::DontFork)?;
        Ok(Mapping { offset, memory })
    }

    pub fn covers(&self, runs: &[Run]) -> bool {
        self.offset <= runs[0].at && runs[runs.len() - 1].end() <= self.offset + self.memory.len() as u64
    }

    /// Stores nothing unless all the pages can be written. A store to one that the disk has no room for would raise
    /// SIGBUS, while asking for it beforehand only fails.
    ///
    /// # Safety
    /// The runs must ascend, be covered, and have valid memory.
    pub unsafe fn write(&self, runs: &[Run]) -> io::Result<()> {
        let place = |at: u64| (at - self.offset) as usize;
        let start = place(runs[0].at) / page_size() * page_size();
        self.memory.advise_range(Advice::PopulateWrite, start, place(runs[runs.len() - 1].end()) - start)?;
        for &Run { at, start, len } in runs {
            // SAFETY: the caller's promise.
            unsafe { start.copy_to(self.memory.as_mut_ptr().add(place(at)), len) };
        }
        Ok(())
    }
}

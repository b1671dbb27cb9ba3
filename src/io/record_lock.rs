//! The kernel's locks on ranges of a file, made fair.
//!
//! The kernel grants a free range at once, whoever is waiting, so overlapping readers would starve a writer. Here a
//! process holds a *turnstile* while it waits, and later ones queue for that.

use super::amode::Direction;
use crate::sys::interrupts::restarting;
use nix::fcntl::{FcntlArg, fcntl};
use std::fs::File;
use std::io;
use std::ops::Range;

/// A byte that no file has.
const TURNSTILE: Range<u64> = i64::MAX as u64..i64::MAX as u64 + 1;
pub(super) const WHOLE_FILE: Range<u64> = 0..TURNSTILE.start;

/// It belongs to the descriptor, so it does not keep other threads out.
pub(super) struct RecordLock<'a> {
    file: &'a File,
    range: Range<u64>,
}

fn record(range: &Range<u64>, kind: i32) -> libc::flock {
    let (l_start, l_len) = (range.start as i64, (range.end - range.start) as i64);
    libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 }
}

/// The range is not empty.
pub(super) fn acquire(file: &File, range: Range<u64>, direction: Direction) -> io::Result<RecordLock<'_>> {
    let kind = if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK };
    let wait_for = |range: Range<u64>| {
        restarting(|| fcntl(file, FcntlArg::F_OFD_SETLKW(&record(&range, kind)))).map(|_| RecordLock { file, range })
    };
    let mut waiter = record(&TURNSTILE, kind);
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut waiter))?;
    if i32::from(waiter.l_type) == libc::F_UNLCK && fcntl(file, FcntlArg::F_OFD_SETLK(&record(&range, kind))).is_ok() {
        return Ok(RecordLock { file, range });
    }
    let _turnstile = wait_for(TURNSTILE)?;
    wait_for(range)
}

impl Drop for RecordLock<'_> {
    fn drop(&mut self) {
        // Should this fail, closing the file releases the lock.
        let _ = fcntl(self.file, FcntlArg::F_OFD_SETLK(&record(&self.range, libc::F_UNLCK)));
    }
}

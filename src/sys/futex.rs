//! Sleeping on a word, which may be in shared memory.

use super::valgrind;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps while `word` holds `expected`. It may return early, so callers check again.
pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    valgrind::mark_accessible(word);
    // SAFETY: both pointers come from references that outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, expected, &limit) };
}

pub fn wake_all(word: &AtomicU32) {
    valgrind::mark_accessible(word);
    // SAFETY: the pointer comes from a reference that outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

//! The kernel's futex, with no time limit and no ordering of its own. A lost wake-up is a loop that loom gives up on.

use crate::atomic::AtomicU32;
use real_std::cell::Cell;
use real_std::sync::atomic::Ordering::Relaxed;
use real_std::time::Duration;

real_std::thread_local! {
    static WAKES: Cell<u64> = const { Cell::new(0) };
}

pub fn wait(word: &AtomicU32, expected: u32, _: Duration) {
    // Like the kernel, an update reads the latest value.
    if word.fetch_add(0, Relaxed) == expected {
        let before = WAKES.get();
        while WAKES.get() == before {
            loom::thread::yield_now();
        }
    }
}

pub fn wake_all(_: &AtomicU32) {
    WAKES.set(WAKES.get() + 1);
}

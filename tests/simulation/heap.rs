//! Counts what each thread has allocated.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy)]
pub struct Usage {
    live: isize,
    /// The most bytes that were live at once.
    pub peak: isize,
    pub allocations: usize,
}

const NONE: Usage = Usage { live: 0, peak: 0, allocations: 0 };

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(NONE) };
}

pub fn measure(work: impl FnOnce()) -> Usage {
    USAGE.set(NONE);
    work();
    USAGE.get()
}

fn count(bytes: isize) {
    let Usage { live, peak, allocations } = USAGE.get();
    USAGE.set(Usage {
        live: live + bytes,
        peak: peak.max(live + bytes),
        allocations: allocations + usize::from(bytes > 0),
    });
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

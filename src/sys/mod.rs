//! What the library needs from the processor and the kernel.

pub mod caches;
pub mod copy;
pub mod cpus;
pub mod cross_memory;
pub mod descriptors;
pub mod doorbell;
mod extents;
pub mod futex;
pub mod host_memory;
pub mod huge_pages;
pub mod interrupts;
pub mod lifeline;
pub mod loader;
pub mod lock;
mod membarrier;
pub mod prefetch;
pub mod rare;
pub mod reuse;
pub mod spin;
pub mod stack;
pub mod stdio;
pub mod thread;
pub mod topology;
pub mod tuning;
pub mod watcher;

/// Runs a less common path in a function of its own, which leaves the registers to the common one.
#[inline(always)]
pub fn aside<T>(path: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn run<T>(path: impl FnOnce() -> T) -> T {
        path()
    }
    std::hint::cold_path();
    run(path)
}

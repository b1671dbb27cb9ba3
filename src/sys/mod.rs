//! What the library needs from the processor and the kernel.

pub mod bell;
pub mod caches;
pub mod copy;
pub mod cpus;
pub mod cross_memory;
pub mod futex;
pub mod host_memory;
pub mod interrupts;
pub mod lifeline;
pub mod lock;
pub mod prefetch;
pub mod spin;
pub mod stdio;
pub mod thread;
pub mod topology;
pub mod watcher;

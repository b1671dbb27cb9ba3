//! What the library needs from the processor and the kernel.

pub mod cpus;
pub mod futex;
pub mod lifeline;
pub mod bell;
pub mod copy;
pub mod cross_memory;
pub mod host_memory;
pub mod thread;
pub mod watcher;
pub mod lock;
pub mod stdio;

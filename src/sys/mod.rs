//! What the library needs from the processor and the kernel.

pub mod cpus;
pub mod futex;
pub mod lifeline;
pub mod lock;
pub mod stdio;

//! What the library needs from the processor and the kernel.

pub mod futex;
pub mod lock;

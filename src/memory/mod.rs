//! Memory beyond the process's own heap.

mod extents;
mod shared;

pub use shared::{HostAddress, HostMemory, Region};

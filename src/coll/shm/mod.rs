//! Collectives among the ranks of one host that go through shared memory, and not through messages.

pub mod region;
pub mod segment;
pub mod short;
pub mod staging;

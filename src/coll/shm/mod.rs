//! Collectives among the ranks of one host, through shared memory and along one [tree](local_tree) that follows its
//! caches, NUMA nodes and sockets.
//!
//! - Calls in which all ranks wait for all go up and down a tree of [`flags`] in the communicator's [`segment`].
//! - Long vectors pass through [`staging`] buffers, a segment at a time.
//! - A [`bcast`] must not wait for its receivers, so it signals through their queues.

pub mod bcast;
pub mod flags;
pub mod local_tree;
pub mod reduce;
pub mod region;
pub mod segment;
pub mod short;
pub mod staging;
pub mod state;

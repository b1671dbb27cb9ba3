//! The collectives as messages. Each file's `run` takes the module that the table has picked.

pub mod allgather;
pub mod allreduce;
pub mod alltoall;
pub mod barrier;
pub mod bcast;
mod forest;
pub mod gather;
mod halving;
pub mod neighbour;
pub mod reduce;
pub mod reduce_scatter;
pub mod scan;
pub mod scatter;

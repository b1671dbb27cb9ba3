//! Collective algorithms, and the module table that picks among them.
//!
//! An algorithm is one `async fn` over point-to-point messages. The blocking, nonblocking and persistent calls differ
//! only in who polls it. A communicator has a [`Team`]; each call takes a [`Ticket`] from it and runs one of the
//! ticket's methods, which asks the [`table`] for a module.
//!
//! Ranks may describe the same data with different datatypes, so every choice and every cut depends on bytes alone.
//! Every reduction evaluates the one [`tree`], so its result does not depend on the choice.

mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod bcast;
mod blocks;
mod board;
mod fast_path;
mod fold;
mod forest;
mod gather;
mod halving;
mod hosts;
mod inter;
mod neighbour;
mod pair;
mod peers;
mod reduce;
mod reduce_scatter;
mod scan;
mod scatter;
mod staged;
mod table;
mod team;
mod ticket;
mod tree;
mod vecs;

pub use blocks::{BlockList, Blocks};
pub use fast_path::FewBlocks;
pub use inter::Root;
pub use neighbour::Neighbours;
pub use scan::Prefix;
pub use team::{Series, Team};
pub use ticket::Ticket;

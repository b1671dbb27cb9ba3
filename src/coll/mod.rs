//! Collectives.
//!
//! An algorithm is one `async fn`, so the blocking, nonblocking and persistent calls differ only in who polls it. A
//! communicator has a [`Team`]; each call takes a [`Ticket`] from it and runs one of the ticket's methods.
//! That asks the table in [`select`] for a module, and runs it in [`shm`] or by the messages of [`algorithms`].
//!
//! Ranks may describe the same data with different datatypes, so every choice and every cut depends on bytes alone.
//! Every reduction evaluates the one [`tree`], so its result does not depend on the choice.

mod algorithms;
mod blocks;
mod fast_path;
mod fold;
mod hierarchy;
mod inter;
mod intra;
mod peers;
mod select;
mod shm;
mod tags;
mod team;
mod ticket;
mod tree;
mod vecs;

pub use algorithms::neighbour::Neighbours;
pub use algorithms::scan::Prefix;
pub use blocks::{BlockList, Blocks};
pub use inter::Root;
pub use tags::Series;
pub use team::Team;
pub use ticket::Ticket;

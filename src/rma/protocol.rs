//! The messages on a window's own communicator.

use super::control::LockKind;
use super::place::Action;
use serde::{Deserialize, Serialize};

/// An encoded [`Order`], followed by its operand if that is short.
pub const ORDER: i32 = 0;
/// The operand that was too long to come with its order.
pub const OPERAND: i32 = 1;
/// Answers come in the order of the questions, so the origin posts a receive for each as it asks.
pub const ANSWER: i32 = 2;
pub const POSTED: i32 = 3;
pub const COMPLETED: i32 = 4;

pub const LONGEST_INLINE_OPERAND: usize = 2 << 10;

/// A target carries out each origin's orders one after another.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Lock(LockKind),
    Access(Access),
    /// Releases a lock if it names one. The answer is empty, or one byte if an access since the last was refused.
    Flush(Option<LockKind>),
    /// Stands for a [`COMPLETED`] that must not overtake the earlier orders. It has no answer.
    Complete,
}

#[derive(Serialize, Deserialize)]
pub struct Access {
    pub action: Action,
    /// The target's datatype, flattened: the offset in the window and the length of each run.
    pub runs: Vec<(usize, usize)>,
    pub operand_len: usize,
    pub wants_result: bool,
}

//! What a job needs from whoever started it.

use super::protocol::{Description, Place};
use crate::error::Result;
use std::os::fd::OwnedFd;

pub trait Launcher: Send + Sync {
    fn publish(&self, key: &str, value: &[u8]) -> Result<()>;

    fn fence(&self) -> Result<()>;

    fn lookup(&self, rank: u32, key: &str) -> Result<Vec<u8>>;

    /// Says whether it would be a failure for this process to exit now.
    fn set_active(&self, active: bool) -> Result<()>;

    /// Shows the message and asks for the job to be ended.
    fn abort(&self, code: i32, message: &str);
}

/// What joining a job yields.
pub struct Membership {
    pub description: Description,
    pub place: Place,
    pub memory: OwnedFd,
}

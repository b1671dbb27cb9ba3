//! What a job needs from whoever started it.

use super::protocol::{Description, Place};
use crate::error::Result;
use std::os::fd::OwnedFd;

pub trait Launcher: Send + Sync {
    fn publish(&self, key: &str, value: &[u8]) -> Result<()>;

    fn fence(&self) -> Result<()>;

    fn lookup(&self, rank: u32, key: &str) -> Result<Vec<u8>>;

    /// Shows the message and asks for the job to be ended.
    fn abort(&self, code: i32, message: &str);

    /// Says whether it would be a failure for this process to exit now.
    fn set_active(&self, active: bool) -> Result<()>;

    /// Whether it still answers after it has heard that this process may exit. If not, it hears that only at the exit,
    /// or once it is [released](Self::release).
    fn can_be_rejoined(&self) -> bool {
        true
    }

    /// Says that there will be no more lookups.
    fn release(&self) {}
}

/// All that another library's launcher tells a process about itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Identity {
    pub rank: u32,
    pub size: u32,
    pub appnum: u32,
    pub universe_size: u32,
}

/// What joining a job yields.
pub struct Membership {
    pub description: Description,
    pub place: Place,
    pub memory: OwnedFd,
}

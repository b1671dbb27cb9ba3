//! The tool interface, `MPI_T`: settings as control variables, and the message layer's counts as performance variables.

pub mod categories;
pub mod control;
pub mod events;
pub mod performance;
mod support;

use super::arg::*;
use super::shell::ToolResult;
use starling::runtime::ThreadLevel;
use std::sync::atomic::Ordering::Relaxed;
use support::{USERS, require_started};

pub fn t_init_thread(required: ThreadLevel, provided: Out<ThreadLevel>) -> ToolResult {
    provided.set(required);
    USERS.fetch_add(1, Relaxed);
    Ok(())
}

pub fn t_finalize() -> ToolResult {
    require_started()?;
    USERS.fetch_sub(1, Relaxed);
    Ok(())
}

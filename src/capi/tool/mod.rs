//! The tool interface, `MPI_T`: settings as control variables, and the message layer's counts as performance variables.

pub mod categories;
pub mod control;
pub mod events;
pub mod performance;
mod support;

use super::arg::*;
use super::shell::ToolResult;
use starling::runtime::{self, ThreadLevel};
use starling::sys::lock;
use std::sync::atomic::Ordering::Relaxed;
use support::{USERS, require_started};

pub fn t_init_thread(required: ThreadLevel, provided: Out<ThreadLevel>) -> ToolResult {
    // `MPI_Init` turns the lock off unless the program asks it for threads.
    let is_threaded = lock::is_enabled() && runtime::get().is_some();
    provided.set(if is_threaded { required } else { required.min(ThreadLevel::Serialized) });
    USERS.fetch_add(1, Relaxed);
    Ok(())
}

pub fn t_finalize() -> ToolResult {
    require_started()?;
    USERS.fetch_sub(1, Relaxed);
    Ok(())
}

//! The tool interface, `MPI_T`: settings as control variables, and the message layer's counts as performance variables.

pub mod categories;
pub mod control;
pub mod events;
pub mod performance;
mod support;

use super::arg::*;
use super::shell::{ToolError, ToolResult};
use crate::abi;
use starling::sys::lock;
use std::sync::atomic::Ordering::Relaxed;
use support::{USERS, require_started};

pub fn t_init_thread(required: i32, provided: Out<i32>) -> ToolResult {
    let levels =
        [abi::MPI_THREAD_SINGLE, abi::MPI_THREAD_FUNNELED, abi::MPI_THREAD_SERIALIZED, abi::MPI_THREAD_MULTIPLE];
    if !levels.contains(&required) {
        return Err(ToolError(abi::MPI_T_ERR_INVALID));
    }
    // `MPI_Init` turns the lock off unless the program asks it for threads.
    let is_threaded = lock::is_enabled() && starling::runtime::get().is_some();
    provided.set(if is_threaded { required } else { required.min(abi::MPI_THREAD_SERIALIZED) });
    USERS.fetch_add(1, Relaxed);
    Ok(())
}

pub fn t_finalize() -> ToolResult {
    require_started()?;
    USERS.fetch_sub(1, Relaxed);
    Ok(())
}

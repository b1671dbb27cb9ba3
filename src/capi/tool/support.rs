//! The conventions that all procedures of the tool interface share.

use crate::abi;
use crate::capi::arg::*;
use crate::capi::shell::{ToolError, ToolResult};
use starling::datatype::{Buffer, Datatype, Predefined};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Calls of `MPI_T_init_thread` less those of `MPI_T_finalize`.
pub(super) static USERS: AtomicUsize = AtomicUsize::new(0);

pub(super) fn require_started() -> ToolResult {
    if USERS.load(Relaxed) == 0 { Err(ToolError(abi::MPI_T_ERR_NOT_INITIALIZED)) } else { Ok(()) }
}

/// Fails with this code, unless the interface has not even been started.
pub(super) fn refuse(code: i32) -> ToolResult {
    require_started().and(Err(ToolError(code)))
}

pub(super) fn give_count(count: usize, out: Out<u32>) -> ToolResult {
    require_started().map(|()| out.set(count as u32))
}

pub(super) fn row<T>(table: &[T], index: i32) -> ToolResult<&T> {
    require_started()?;
    usize::try_from(index).ok().and_then(|index| table.get(index)).ok_or(ToolError(abi::MPI_T_ERR_INVALID_INDEX))
}

pub(super) fn give_index<T>(table: &[T], is_wanted: impl Fn(&T) -> bool, out: Out<u32>) -> ToolResult {
    require_started()?;
    out.set(table.iter().position(is_wanted).ok_or(ToolError(abi::MPI_T_ERR_INVALID_NAME))? as u32);
    Ok(())
}

/// The length counts the closing zero. With no buffer, or no room, it is that of the whole text.
pub(super) fn give_text(text: &str, buffer: Later<TextOut>, length: OptionalOut<u32>) -> ToolResult {
    let written = match (buffer.get(), length.get()?) {
        (Ok(buffer), Some(room @ 1..)) => buffer.set(text, room as usize),
        _ => text.len(),
    };
    length.set(written as u32 + 1);
    Ok(())
}

pub(super) fn give_bytes(bytes: &[u8], buf: RecvPtr) -> ToolResult {
    buf.buffer(bytes.len(), &Datatype::predefined(Predefined::Byte))?.copy_from(&Buffer::from_slice(bytes));
    Ok(())
}

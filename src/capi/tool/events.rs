//! Events and their sources. The standard leaves the set of event types to the library, and ours is empty: raising
//! events would put a test on the path of every message. So no index, registration or instance is valid.
//! The one source is the clock of `MPI_Wtime`.

use super::control::Enumeration;
use super::support::{give_count, give_text, refuse, row};
use crate::abi::{self, MPI_T_ERR_INVALID_HANDLE, MPI_T_ERR_INVALID_INDEX, MPI_T_ERR_INVALID_NAME};
use crate::capi::arg::*;
use crate::capi::environment::monotonic;
use crate::capi::shell::ToolResult;
use nix::time::ClockId;
use starling::datatype::Datatype;
use starling::object::Info;
use std::rc::Rc;

/// C: MPI_T_event_registration
pub type Registration = i64;

/// C: MPI_T_event_instance
pub type EventInstance = i64;

/// The name and the description of each.
const SOURCES: &[(&str, &str)] = &[("clock", "The host's monotonic clock, in nanoseconds.")];

pub fn t_source_get_num(num_sources: Out<u32>) -> ToolResult {
    give_count(SOURCES.len(), num_sources)
}

pub fn t_source_get_info(
    source_index: i32,
    name: Later<TextOut>,
    name_len: OptionalOut<u32>,
    desc: Later<TextOut>,
    desc_len: OptionalOut<u32>,
    ordering: OptionalOut<SourceOrder>,
    ticks_per_second: OptionalOut<SignedCount>,
    max_ticks: OptionalOut<SignedCount>,
    info: OptionalOut<Info>,
) -> ToolResult {
    let (source, help) = row(SOURCES, source_index)?;
    ordering.set(abi::MPI_T_SOURCE_ORDERED);
    ticks_per_second.set(1_000_000_000);
    max_ticks.set(i64::MAX);
    info.set(Info::new());
    give_text(source, name, name_len)?;
    give_text(help, desc, desc_len)
}

pub fn t_source_get_timestamp(source_index: i32, timestamp: Out<SignedCount>) -> ToolResult {
    row(SOURCES, source_index).map(|_| timestamp.set(monotonic(ClockId::now).as_nanos() as i64))
}

pub fn t_event_get_num(num_events: Out<u32>) -> ToolResult {
    give_count(0, num_events)
}

pub fn t_event_get_index(_name: String, _event_index: Out<u32>) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_NAME)
}

pub fn t_event_get_info(
    _event_index: i32,
    _name: Later<TextOut>,
    _name_len: OptionalOut<u32>,
    _verbosity: OptionalOut<i32>,
    _array_of_datatypes: OutArray<Rc<Datatype>>,
    _array_of_displacements: OutArray<Aint>,
    _num_elements: OptionalOut<u32>,
    _enumtype: OptionalOut<Enumeration>,
    _info: OptionalOut<Info>,
    _desc: Later<TextOut>,
    _desc_len: OptionalOut<u32>,
    _bind: OptionalOut<i32>,
) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_INDEX)
}

pub fn t_event_handle_alloc(
    _event_index: i32,
    _obj_handle: RecvPtr,
    _info: Info,
    _event_registration: Out<Registration>,
) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_INDEX)
}

pub fn t_event_handle_set_info(_event_registration: Registration, _info: Info) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_handle_get_info(_event_registration: Registration, _info_used: Out<Info>) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_handle_free(
    _event_registration: Registration,
    _user_data: ExtraState,
    _free_cb_function: EventFreeFunction,
) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_register_callback(
    _event_registration: Registration,
    _cb_safety: CallbackSafety,
    _info: Info,
    _user_data: ExtraState,
    _event_cb_function: EventFunction,
) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_callback_set_info(
    _event_registration: Registration,
    _cb_safety: CallbackSafety,
    _info: Info,
) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_callback_get_info(
    _event_registration: Registration,
    _cb_safety: CallbackSafety,
    _info_used: Out<Info>,
) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_set_dropped_handler(
    _event_registration: Registration,
    _dropped_cb_function: EventDroppedFunction,
) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_read(_event_instance: EventInstance, _element_index: i32, _buffer: RecvPtr) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_copy(_event_instance: EventInstance, _buffer: RecvPtr) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_get_timestamp(_event_instance: EventInstance, _event_timestamp: Out<SignedCount>) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_event_get_source(_event_instance: EventInstance, _source_index: Out<i32>) -> ToolResult {
    refuse(MPI_T_ERR_INVALID_HANDLE)
}

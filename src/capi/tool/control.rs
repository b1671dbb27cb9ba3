//! Control variables: the `STARLING_*` settings. The launcher acts on them too, so they cannot be written.
//!
//! A setting whose values can be listed is an `int` with an enumeration. Any other is a string, as a user would type it.

use super::support::{give_bytes, give_count, give_index, give_text, require_started, row};
use crate::abi;
use crate::capi::arg::*;
use crate::capi::handle::{Object, table_of};
use crate::capi::shell::{ToolError, ToolResult};
use starling::datatype::{Datatype, Predefined};
use starling::settings::{self, Setting};
use std::rc::Rc;

/// One more than the index of its setting, so that zero is `MPI_T_ENUM_NULL`.
///
/// C: MPI_T_enum
pub type Enumeration = i64;

/// C: MPI_T_cvar_handle
#[derive(Clone)]
pub struct ControlVariable {
    value: Vec<u8>,
}

impl Object for ControlVariable {
    table_of!(T_CVAR, ControlVariable);
}

/// Empty for a setting that is a string.
fn items(setting: &Setting) -> Vec<&'static str> {
    let may_be_unset = !setting.words.is_empty() && setting.value_in(&settings::DEFAULTS).is_empty();
    setting.words.iter().copied().chain(may_be_unset.then_some("unset")).collect()
}

fn enumerated(enumtype: Enumeration) -> ToolResult<&'static Setting> {
    require_started()?;
    let setting = usize::try_from(enumtype).ok().and_then(|number| settings::ALL.get(number.checked_sub(1)?));
    setting.filter(|setting| !setting.words.is_empty()).ok_or(ToolError(abi::MPI_T_ERR_INVALID_HANDLE))
}

pub fn t_enum_get_info(
    enumtype: Enumeration,
    num: OptionalOut<u32>,
    name: Later<TextOut>,
    name_len: OptionalOut<u32>,
) -> ToolResult {
    let setting = enumerated(enumtype)?;
    num.set(items(setting).len() as u32);
    give_text(setting.name, name, name_len)
}

pub fn t_enum_get_item(
    enumtype: Enumeration,
    index: i32,
    value: OptionalOut<i32>,
    name: Later<TextOut>,
    name_len: OptionalOut<u32>,
) -> ToolResult {
    give_text(row(&items(enumerated(enumtype)?), index)?, name, name_len)?;
    value.set(index);
    Ok(())
}

pub fn t_cvar_get_num(num_cvar: Out<u32>) -> ToolResult {
    give_count(settings::ALL.len(), num_cvar)
}

pub fn t_cvar_get_index(name: String, cvar_index: Out<u32>) -> ToolResult {
    give_index(settings::ALL, |setting| setting.name == name, cvar_index)
}

pub fn t_cvar_get_info(
    cvar_index: i32,
    name: Later<TextOut>,
    name_len: OptionalOut<u32>,
    verbosity: OptionalOut<i32>,
    datatype: OptionalOut<Rc<Datatype>>,
    enumtype: OptionalOut<Enumeration>,
    desc: Later<TextOut>,
    desc_len: OptionalOut<u32>,
    bind: OptionalOut<i32>,
    scope: OptionalOut<i32>,
) -> ToolResult {
    let setting = row(settings::ALL, cvar_index)?;
    let is_string = setting.words.is_empty();
    verbosity.set(abi::MPI_T_VERBOSITY_USER_BASIC);
    datatype.set(Datatype::predefined(if is_string { Predefined::Char } else { Predefined::Int }));
    enumtype.set(if is_string { 0 } else { i64::from(cvar_index) + 1 });
    bind.set(abi::MPI_T_BIND_NO_OBJECT);
    scope.set(abi::MPI_T_SCOPE_READONLY);
    give_text(setting.name, name, name_len)?;
    give_text(setting.help, desc, desc_len)
}

pub fn t_cvar_handle_alloc(
    cvar_index: i32,
    _obj_handle: RecvPtr,
    handle: Out<ControlVariable>,
    count: Out<u32>,
) -> ToolResult {
    let setting = row(settings::ALL, cvar_index)?;
    settings::load()?;
    let text = setting.value_in(settings::get());
    let (value, elements) = if setting.words.is_empty() {
        ([text.as_bytes(), &[0]].concat(), text.len() + 1)
    } else {
        let item = setting.words.iter().position(|word| *word == text).unwrap_or(setting.words.len());
        ((item as i32).to_ne_bytes().to_vec(), 1)
    };
    handle.set(ControlVariable { value });
    count.set(elements as u32);
    Ok(())
}

pub fn t_cvar_handle_free(handle: InOut<ControlVariable>) -> ToolResult {
    require_started()?;
    handle.free()?;
    Ok(())
}

pub fn t_cvar_read(handle: Handle<ControlVariable>, buf: RecvPtr) -> ToolResult {
    require_started()?;
    give_bytes(&handle.get()?.value, buf)
}

pub fn t_cvar_write(handle: Handle<ControlVariable>, _buf: SendPtr) -> ToolResult {
    require_started()?;
    handle.get()?;
    Err(ToolError(abi::MPI_T_ERR_CVAR_SET_NEVER))
}

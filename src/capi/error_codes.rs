//! Error classes, codes and strings. They work before `MPI_Init` and after `MPI_Finalize`.

use super::arg::*;
use super::shell::codes;
use crate::abi;
use starling::error::Result;
use starling::object::UserErrors;
use starling::sys::lock::{self, Guarded};
use starling::{ensure, error};
use std::cell::RefCell;
use std::ffi::OsString;

const STRING_CAPACITY: usize = abi::MPI_MAX_ERROR_STRING as usize;

static ADDED: Guarded<RefCell<UserErrors>> = Guarded::new(RefCell::new(UserErrors::above(abi::MPI_ERR_LASTCODE)));

macro_rules! named {
    ($($name:ident $meaning:literal,)*) => {
        &[$((abi::$name, concat!(stringify!($name), ": ", $meaning)),)*]
    };
}

/// The predefined classes that are no [`starling::error::Class`].
const OTHER_CLASSES: &[(i32, &str)] = named! {
    MPI_SUCCESS "no error",
    MPI_ERR_LASTCODE "the last predefined error code",
    MPI_T_ERR_CANNOT_INIT "the tool interface cannot be initialized",
    MPI_T_ERR_NOT_INITIALIZED "the tool interface is not initialized",
    MPI_T_ERR_MEMORY "out of memory",
    MPI_T_ERR_INVALID "invalid use of the tool interface",
    MPI_T_ERR_NOT_ACCESSIBLE "not accessible now",
    MPI_T_ERR_NOT_SUPPORTED "not supported",
    MPI_T_ERR_INVALID_INDEX "invalid index",
    MPI_T_ERR_INVALID_ITEM "invalid item",
    MPI_T_ERR_INVALID_SESSION "invalid session",
    MPI_T_ERR_INVALID_HANDLE "invalid handle",
    MPI_T_ERR_INVALID_NAME "no such name",
    MPI_T_ERR_OUT_OF_HANDLES "no more handles",
    MPI_T_ERR_OUT_OF_SESSIONS "no more sessions",
    MPI_T_ERR_CVAR_SET_NOT_NOW "the variable cannot be set now",
    MPI_T_ERR_CVAR_SET_NEVER "the variable can never be set",
    MPI_T_ERR_PVAR_NO_WRITE "the variable cannot be written or reset",
    MPI_T_ERR_PVAR_NO_STARTSTOP "the variable cannot be started or stopped",
    MPI_T_ERR_PVAR_NO_ATOMIC "the variable cannot be read and reset at once",
};

fn describe_predefined(code: i32) -> Option<String> {
    let Some(class) = codes::class_of_code(code) else {
        return OTHER_CLASSES.iter().find(|(other, _)| *other == code).map(|(_, text)| text.to_string());
    };
    let cause = codes::last_message(code).map(|message| format!(" ({message})")).unwrap_or_default();
    Some(format!("{}: {}{cause}", class.name(), class.meaning()))
}

pub(super) fn describe(code: i32) -> Option<OsString> {
    describe_predefined(code)
        .map(OsString::from)
        .or_else(|| ADDED.get(lock::entered()).borrow().string_of(code).map(OsString::from))
}

pub(super) fn last_used() -> i32 {
    ADDED.get(lock::entered()).borrow().last_class()
}

/// The older ABIs predefine more classes than the standard does, and each of those is its own class too.
fn class_of(code: i32) -> Option<i32> {
    (0..=abi::MPI_ERR_LASTCODE)
        .contains(&code)
        .then_some(code)
        .or_else(|| ADDED.get(lock::entered()).borrow().class_of(code))
}

fn checked_class_of(code: i32) -> Result<i32> {
    class_of(code).ok_or_else(|| error!(Arg, "errorcode is {code}, which is not an error code"))
}

pub fn error_class(errorcode: i32, errorclass: Out<i32>) -> Result<()> {
    errorclass.set(checked_class_of(errorcode)?);
    Ok(())
}

pub fn error_string(errorcode: i32, string: TextOut, resultlen: Out<u32>) -> Result<()> {
    checked_class_of(errorcode)?;
    let text =
        describe(errorcode).unwrap_or_else(|| format!("error {errorcode}, which this library never raises").into());
    resultlen.set(string.set(&text, STRING_CAPACITY) as u32);
    Ok(())
}

pub fn add_error_class(errorclass: Out<i32>) -> Result<()> {
    errorclass.set(ADDED.get(lock::entered()).borrow_mut().add_class());
    Ok(())
}

pub fn add_error_code(errorclass: i32, errorcode: Out<i32>) -> Result<()> {
    ensure!(class_of(errorclass) == Some(errorclass), Arg, "errorclass is {errorclass}, which is not an error class");
    errorcode.set(ADDED.get(lock::entered()).borrow_mut().add_code(errorclass));
    Ok(())
}

pub fn add_error_string(errorcode: i32, string: Label) -> Result<()> {
    let Label(string) = string;
    let len = string.len();
    ensure!(len <= STRING_CAPACITY, Arg, "string has {len} characters; the limit is {STRING_CAPACITY}");
    ADDED.get(lock::entered()).borrow_mut().add_string(errorcode, string)
}

pub fn remove_error_class(errorclass: i32) -> Result<()> {
    ADDED.get(lock::entered()).borrow_mut().remove_class(errorclass)
}

pub fn remove_error_code(errorcode: i32) -> Result<()> {
    ADDED.get(lock::entered()).borrow_mut().remove_code(errorcode)
}

pub fn remove_error_string(errorcode: i32) -> Result<()> {
    ADDED.get(lock::entered()).borrow_mut().remove_string(errorcode)
}

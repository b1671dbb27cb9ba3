//! The program's functions, which are called in the language that they came from.
//!
//! Handles go to them as `i64`, the form of `Common::handle`. Where the ABI's are `int`, the callee reads the low half,
//! in a register or in little-endian memory alike; the same goes for counts. No `call` lets go of the library lock:
//! its caller does.

use super::raw::keeps_raw;
use super::status::fill_status;
use super::{Arg, ExtraState, Raw, passed_on};
use crate::capi::handle::kind::any_to_fortran;
use starling::error::{Error, Result};
use starling::object::AttributeValue;
use starling::pml::Status;
use std::ffi::c_void;
use std::ptr::from_mut;

/// A reduction. Its `len` is an `int`.
///
/// C: MPI_User_function *
#[derive(Clone, Copy)]
pub struct UserFunction(Raw);

/// C: MPI_User_function_c *
pub type LargeUserFunction = UserFunction;

#[derive(Clone, Copy)]
pub struct ErrhandlerFunction(Raw);

/// C: MPI_Comm_errhandler_function *
pub type CommErrhandlerFunction = ErrhandlerFunction;

/// C: MPI_File_errhandler_function *
pub type FileErrhandlerFunction = ErrhandlerFunction;

/// C: MPI_Session_errhandler_function *
pub type SessionErrhandlerFunction = ErrhandlerFunction;

/// C: MPI_Win_errhandler_function *
pub type WinErrhandlerFunction = ErrhandlerFunction;

#[derive(Clone, Copy)]
pub struct CopyAttrFunction(Raw);

/// C: MPI_Comm_copy_attr_function *
pub type CommCopyAttrFunction = CopyAttrFunction;

/// C: MPI_Type_copy_attr_function *
pub type TypeCopyAttrFunction = CopyAttrFunction;

/// C: MPI_Win_copy_attr_function *
pub type WinCopyAttrFunction = CopyAttrFunction;

#[derive(Clone, Copy)]
pub struct DeleteAttrFunction(Raw);

/// C: MPI_Comm_delete_attr_function *
pub type CommDeleteAttrFunction = DeleteAttrFunction;

/// C: MPI_Type_delete_attr_function *
pub type TypeDeleteAttrFunction = DeleteAttrFunction;

/// C: MPI_Win_delete_attr_function *
pub type WinDeleteAttrFunction = DeleteAttrFunction;

/// C: MPI_Grequest_query_function *
#[derive(Clone, Copy)]
pub struct QueryFunction(Raw);

/// C: MPI_Grequest_free_function *
#[derive(Clone, Copy)]
pub struct FreeFunction(Raw);

/// C: MPI_Grequest_cancel_function *
#[derive(Clone, Copy)]
pub struct CancelFunction(Raw);

/// C: MPI_Datarep_extent_function *
#[derive(Clone, Copy)]
pub struct ExtentFunction(Raw);

/// May be `MPI_CONVERSION_FN_NULL`.
///
/// C: MPI_Datarep_conversion_function * | MPI_Datarep_conversion_function_c *
#[derive(Clone, Copy)]
pub struct ConversionFunction(Raw);

/// C: MPI_T_event_cb_function *
pub type EventFunction = isize;

/// C: MPI_T_event_free_cb_function *
pub type EventFreeFunction = isize;

/// C: MPI_T_event_dropped_cb_function *
pub type EventDroppedFunction = isize;

keeps_raw!(required => UserFunction, ErrhandlerFunction, ExtentFunction);
keeps_raw!(optional => CopyAttrFunction, DeleteAttrFunction, QueryFunction, FreeFunction, CancelFunction, ConversionFunction);

fn required(function: Raw) -> Result<Raw> {
    passed_on::restore(function).non_null()
}

fn optional(function: Raw) -> Result<Raw> {
    Ok(passed_on::restore(function))
}

/// One argument of a callback. Fortran gets each by reference.
#[derive(Clone, Copy)]
enum Pass {
    Number(i64),
    Handle(i64),
    Pointer(*mut c_void),
    State(ExtraState),
}

fn pointer<T>(place: &mut T) -> Pass {
    Pass::Pointer(from_mut(place).cast())
}

/// Calls a function of up to six integer or pointer parameters, and gives its error code: the value that C returns,
/// or what Fortran leaves in one more parameter. A callee that takes fewer ignores the rest, in every Linux ABI.
fn invoke<const N: usize>(function: Raw, arguments: [Pass; N]) -> i32 {
    let mut values = arguments.map(|argument| match argument {
        Pass::Handle(handle) if function.is_fortran() => any_to_fortran(handle),
        Pass::Handle(number) | Pass::Number(number) => number,
        Pass::Pointer(pointer) => pointer as i64,
        Pass::State(_) => 0,
    });
    let mut ierror = 0;
    let mut words = [0; 7];
    for ((word, value), argument) in words.iter_mut().zip(&mut values).zip(arguments) {
        *word = match argument {
            Pass::State(state) => state.argument(value),
            Pass::Number(_) | Pass::Handle(_) if function.is_fortran() => from_mut(value) as i64,
            _ => *value,
        };
    }
    if function.is_fortran() {
        words[N] = &raw mut ierror as i64;
    }
    type Function = unsafe extern "C" fn(i64, ...) -> i32;
    let [a, b, c, d, e, f, g] = words;
    // SAFETY: by the contract of `Raw` this is a function, and each caller passes what the standard says it takes.
    let returned = unsafe { std::mem::transmute::<*mut c_void, Function>(function.pointer())(a, b, c, d, e, f, g) };
    if function.is_fortran() { ierror } else { returned }
}

/// A null function succeeds.
fn invoke_checked<const N: usize>(what: &str, function: Raw, arguments: [Pass; N]) -> Result<()> {
    match (function.bits() != 0).then(|| invoke(function, arguments)) {
        None | Some(0) => Ok(()),
        Some(code) => Err(Error::from_callback(what, code)),
    }
}

fn in_language_of(function: Raw, handle: i64) -> i64 {
    if function.is_fortran() { any_to_fortran(handle) } else { handle }
}

impl UserFunction {
    /// # Safety
    /// Each vector must hold `len` elements of the datatype.
    pub unsafe fn call(self, invec: *const u8, inoutvec: *mut u8, mut len: usize, datatype: i64) {
        let [invec, inoutvec] = [invec.cast_mut(), inoutvec].map(|vector| Pass::Pointer(vector.cast()));
        invoke(self.0, [invec, inoutvec, pointer(&mut len), pointer(&mut in_language_of(self.0, datatype))]);
    }
}

impl ErrhandlerFunction {
    pub fn call(self, object: i64, mut code: i32) {
        invoke(self.0, [pointer(&mut in_language_of(self.0, object)), pointer(&mut code)]);
    }
}

fn attribute_for(function: Raw, value: &AttributeValue) -> Pass {
    Pass::Number(if function.is_fortran() { value.for_fortran() } else { value.for_c() } as i64)
}

/// Fortran's deprecated procedures have default integers for attributes.
fn attribute_from(source: Raw, bits: i64) -> AttributeValue {
    match (source.is_fortran(), source.is_wide()) {
        (false, _) => AttributeValue::Pointer(bits as isize),
        (true, true) => AttributeValue::Address(bits as isize),
        (true, false) => AttributeValue::Integer(bits as i32),
    }
}

/// C: void *
impl Arg for AttributeValue {
    type Raw = Raw;

    fn accept(raw: Raw) -> Result<AttributeValue> {
        Ok(attribute_from(raw, raw.bits()))
    }
}

/// Where an attribute's value goes.
///
/// C: void *
pub struct AttributeOut(Raw);

keeps_raw!(Raw::non_null => AttributeOut);

impl AttributeOut {
    pub fn set(&self, value: &AttributeValue) {
        self.0.store(0, if self.0.is_fortran() { value.for_fortran() } else { value.for_c() });
    }
}

impl CopyAttrFunction {
    /// The standard ABI's `MPI_COMM_DUP_FN` and its like.
    const DUP: i64 = 1;

    pub fn call(
        self,
        object: i64,
        key: i32,
        extra: ExtraState,
        value: &AttributeValue,
    ) -> Result<Option<AttributeValue>> {
        if self.0.bits() == Self::DUP {
            return Ok(Some(*value));
        }
        let (mut copy, mut flag) = (0, 0i32);
        let [key, extra] = [Pass::Number(key.into()), Pass::State(extra)];
        let value = attribute_for(self.0, value);
        let arguments = [Pass::Handle(object), key, extra, value, pointer(&mut copy), pointer(&mut flag)];
        invoke_checked("attribute's copy callback", self.0, arguments)?;
        Ok((flag != 0).then(|| attribute_from(self.0, copy)))
    }
}

impl DeleteAttrFunction {
    pub fn call(self, object: i64, key: i32, extra: ExtraState, value: &AttributeValue) -> Result<()> {
        let [key, extra] = [Pass::Number(key.into()), Pass::State(extra)];
        let arguments = [Pass::Handle(object), key, attribute_for(self.0, value), extra];
        invoke_checked("attribute's delete callback", self.0, arguments)
    }
}

impl QueryFunction {
    /// Gives the status even if the callback fails.
    pub fn call(self, extra: ExtraState) -> (Result<()>, Status) {
        fill_status(|status| {
            let arguments = [Pass::State(extra), Pass::Pointer(status.cast())];
            invoke_checked("request's query callback", self.0, arguments)
        })
    }
}

impl FreeFunction {
    pub fn call(self, extra: ExtraState) -> Result<()> {
        invoke_checked("request's free callback", self.0, [Pass::State(extra)])
    }
}

impl CancelFunction {
    pub fn call(self, extra: ExtraState, is_complete: bool) -> Result<()> {
        invoke_checked("request's cancel callback", self.0, [Pass::State(extra), Pass::Number(is_complete.into())])
    }
}

impl ExtentFunction {
    pub fn call(self, datatype: i64, extra: ExtraState) -> Result<isize> {
        let mut extent = 0;
        let arguments = [Pass::Handle(datatype), pointer(&mut extent), Pass::State(extra)];
        invoke_checked("data representation's extent callback", self.0, arguments).map(|()| extent)
    }
}

impl ConversionFunction {
    pub fn is_null(self) -> bool {
        self.0.bits() == 0
    }

    /// # Safety
    /// The buffers must hold the `count` basic elements from `position` on.
    pub unsafe fn call(
        self,
        userbuf: *mut u8,
        datatype: i64,
        count: usize,
        filebuf: *mut u8,
        position: i64,
        extra: ExtraState,
    ) -> Result<()> {
        let [userbuf, filebuf] = [userbuf, filebuf].map(|buffer| Pass::Pointer(buffer.cast()));
        let [count, position] = [count as i64, position].map(Pass::Number);
        let arguments = [userbuf, Pass::Handle(datatype), count, filebuf, position, Pass::State(extra)];
        invoke_checked("data representation's conversion callback", self.0, arguments)
    }
}

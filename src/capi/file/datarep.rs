//! The program's own data representations.

use crate::abi;
use crate::capi::arg::*;
use starling::datatype::{Datatype, Predefined};
use starling::error::{Error, Result};
use starling::io::{Conversion, Items, Representations, UserRepresentation};
use starling::sys::lock::{self, Guarded};
use starling::{ensure, error};
use std::ffi::OsString;
use std::rc::Rc;

pub(super) static REPRESENTATIONS: Guarded<Representations> = Guarded::new(Representations::new());

fn failed(cause: Error) -> Error {
    error!(Conversion, "{cause}")
}

fn conversion(function: ConversionFunction, extra_state: ExtraState, form: Form) -> Option<Conversion> {
    let convert = move |items: &Items, elements: usize, filebuf: *mut u8| {
        let fits = form.is_large || i32::try_from(elements).is_ok();
        ensure!(fits, ValueTooLarge, "{elements} elements need a conversion function from MPI_Register_datarep_c");
        let (userbuf, datatype) = (items.base, items.handle);
        // SAFETY: both buffers hold these elements, from the first on.
        let call = || unsafe { function.call(userbuf, datatype, elements, filebuf, 0, extra_state) };
        Handle::<Rc<Datatype>>::from_bits(datatype).pinned_for(|| lock::released(call)).map_err(failed)
    };
    (!function.is_null()).then(|| Box::new(convert) as Conversion)
}

pub fn register_datarep(
    datarep: OsString,
    read_conversion_fn: ConversionFunction,
    write_conversion_fn: ConversionFunction,
    dtype_file_extent_fn: ExtentFunction,
    extra_state: ExtraState,
    form: Form,
) -> Result<()> {
    let (len, most) = (datarep.len(), abi::MPI_MAX_DATAREP_STRING as usize - 1);
    ensure!((1..=most).contains(&len), Arg, "datarep has {len} characters; it must have from 1 to {most}");
    let size_of = move |basic: Predefined| {
        let (name, datatype) = (basic.name(), Handle::<Rc<Datatype>>::named(basic.name()).bits());
        let extent = lock::released(|| dtype_file_extent_fn.call(datatype, extra_state)).map_err(failed)?;
        ensure!(
            extent != abi::MPI_UNDEFINED as isize,
            ValueTooLarge,
            "the extent callback gave MPI_UNDEFINED for {name}"
        );
        ensure!(extent > 0, Conversion, "the extent callback gave {extent} for {name}");
        Ok(extent as usize)
    };
    REPRESENTATIONS.get(lock::entered()).register(UserRepresentation {
        name: datarep,
        read: conversion(read_conversion_fn, extra_state, form),
        write: conversion(write_conversion_fn, extra_state, form),
        size_of: Box::new(size_of),
    })
}

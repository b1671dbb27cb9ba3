//! Names of communicators, datatypes and windows.

use super::arg::*;
use super::handle::Object;
use crate::abi;
use starling::comm::Comm;
use starling::datatype::Datatype;
use starling::error::Result;
use starling::object::Common;
use starling::rma::Window;
use std::ffi::OsStr;
use std::rc::Rc;

/// Blanks at the end of a name do not count, in C either.
fn set(object: &Common, Label(name): Label) -> Result<()> {
    object.rename(without_trailing_blanks(&name).into());
    Ok(())
}

/// A null handle has a name too.
fn get<T>(object: Handle<Rc<T>>, common: fn(&T) -> &Common, name: TextOut, resultlen: Out<u32>) -> Result<()>
where
    Rc<T>: Object,
{
    let text = match object.predefined_name() {
        Some(null) if object.is_null() => OsStr::new(null).into(),
        _ => common(&*object.get()?).name(),
    };
    resultlen.set(name.set(&text, abi::MPI_MAX_OBJECT_NAME as usize) as u32);
    Ok(())
}

pub fn comm_set_name(comm: Rc<Comm>, comm_name: Label) -> Result<()> {
    set(&comm.common, comm_name)
}

pub fn comm_get_name(comm: Handle<Rc<Comm>>, comm_name: TextOut, resultlen: Out<u32>) -> Result<()> {
    get(comm, |comm| &comm.common, comm_name, resultlen)
}

pub fn type_set_name(datatype: Rc<Datatype>, type_name: Label) -> Result<()> {
    set(&datatype.common, type_name)
}

pub fn type_get_name(datatype: Handle<Rc<Datatype>>, type_name: TextOut, resultlen: Out<u32>) -> Result<()> {
    get(datatype, |datatype| &datatype.common, type_name, resultlen)
}

pub fn win_set_name(win: Rc<Window>, win_name: Label) -> Result<()> {
    set(&win.common, win_name)
}

pub fn win_get_name(win: Handle<Rc<Window>>, win_name: TextOut, resultlen: Out<u32>) -> Result<()> {
    get(win, |win| &win.common, win_name, resultlen)
}

//! Error handlers of communicators, windows, files and sessions.

use super::arg::*;
use super::error_codes;
use super::shell::{handle_error, note_handler_of, null_file};
use starling::comm::{Comm, Session};
use starling::error::Result;
use starling::io::File;
use starling::object::{Common, Errhandler, ObjectKind};
use starling::rma::Window;
use std::rc::Rc;

fn create(kind: ObjectKind, function: ErrhandlerFunction, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.set(Errhandler::user(kind, move |object, code| function.call(object, code)));
    Ok(())
}

fn set(kind: ObjectKind, object: &Common, errhandler: Errhandler) -> Result<()> {
    object.set_errhandler(errhandler.for_kind(kind)?);
    Ok(())
}

fn get(object: &Common, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.set(object.errhandler());
    Ok(())
}

fn call(kind: ObjectKind, object: &Common, code: i32) -> Result<()> {
    let meaning = error_codes::describe(code).unwrap_or_default();
    let message = format!("the program called the error handler of a {kind} with code {code}: {}", meaning.display());
    handle_error(&object.errhandler(), object.handle.get(), code, &message);
    Ok(())
}

pub fn errhandler_free(errhandler: InOut<Errhandler>) -> Result<()> {
    errhandler.free().map(drop)
}

pub fn comm_create_errhandler(comm_errhandler_fn: CommErrhandlerFunction, errhandler: Out<Errhandler>) -> Result<()> {
    create(ObjectKind::Comm, comm_errhandler_fn, errhandler)
}

pub fn comm_set_errhandler(comm: Rc<Comm>, errhandler: Errhandler) -> Result<()> {
    set(ObjectKind::Comm, &comm.common, errhandler).map(|()| note_handler_of(&comm.common))
}

pub fn comm_get_errhandler(comm: Rc<Comm>, errhandler: Out<Errhandler>) -> Result<()> {
    get(&comm.common, errhandler)
}

pub fn comm_call_errhandler(comm: Rc<Comm>, errorcode: i32) -> Result<()> {
    call(ObjectKind::Comm, &comm.common, errorcode)
}

#[cfg(not(abi = "standard"))]
pub fn errhandler_create(function: CommErrhandlerFunction, errhandler: Out<Errhandler>) -> Result<()> {
    comm_create_errhandler(function, errhandler)
}

#[cfg(not(abi = "standard"))]
pub fn errhandler_set(comm: Rc<Comm>, errhandler: Errhandler) -> Result<()> {
    comm_set_errhandler(comm, errhandler)
}

#[cfg(not(abi = "standard"))]
pub fn errhandler_get(comm: Rc<Comm>, errhandler: Out<Errhandler>) -> Result<()> {
    comm_get_errhandler(comm, errhandler)
}

pub fn win_create_errhandler(win_errhandler_fn: WinErrhandlerFunction, errhandler: Out<Errhandler>) -> Result<()> {
    create(ObjectKind::Window, win_errhandler_fn, errhandler)
}

pub fn win_set_errhandler(win: Rc<Window>, errhandler: Errhandler) -> Result<()> {
    set(ObjectKind::Window, &win.common, errhandler)
}

pub fn win_get_errhandler(win: Rc<Window>, errhandler: Out<Errhandler>) -> Result<()> {
    get(&win.common, errhandler)
}

pub fn win_call_errhandler(win: Rc<Window>, errorcode: i32) -> Result<()> {
    call(ObjectKind::Window, &win.common, errorcode)
}

/// `MPI_FILE_NULL` has an error handler too.
fn of_file(file: Option<&File>) -> &Common {
    file.map_or(null_file(), |file| &file.common)
}

pub fn file_create_errhandler(file_errhandler_fn: FileErrhandlerFunction, errhandler: Out<Errhandler>) -> Result<()> {
    create(ObjectKind::File, file_errhandler_fn, errhandler)
}

pub fn file_set_errhandler(file: Option<Rc<File>>, errhandler: Errhandler) -> Result<()> {
    set(ObjectKind::File, of_file(file.as_deref()), errhandler)
}

pub fn file_get_errhandler(file: Option<Rc<File>>, errhandler: Out<Errhandler>) -> Result<()> {
    get(of_file(file.as_deref()), errhandler)
}

pub fn file_call_errhandler(fh: Option<Rc<File>>, errorcode: i32) -> Result<()> {
    call(ObjectKind::File, of_file(fh.as_deref()), errorcode)
}

pub fn session_create_errhandler(
    session_errhandler_fn: SessionErrhandlerFunction,
    errhandler: Out<Errhandler>,
) -> Result<()> {
    create(ObjectKind::Session, session_errhandler_fn, errhandler)
}

pub fn session_set_errhandler(session: Rc<Session>, errhandler: Errhandler) -> Result<()> {
    set(ObjectKind::Session, &session.common, errhandler)
}

pub fn session_get_errhandler(session: Rc<Session>, errhandler: Out<Errhandler>) -> Result<()> {
    get(&session.common, errhandler)
}

pub fn session_call_errhandler(session: Rc<Session>, errorcode: i32) -> Result<()> {
    call(ObjectKind::Session, &session.common, errorcode)
}

//! Handles and statuses between C, Fortran and plain integers.

use super::arg::*;
use super::handle::kind::Kind;
use starling::error::Result;

/// The type of handle that a `handle_*` procedure has been called for.
///
/// C: nothing
pub type HandleType = &'static Kind;

/// C: MPI_Handle
pub type AnyHandle = i64;

/// Shell: unlocked
pub fn handle_c2f(kind: HandleType, handle: AnyHandle) -> Fint {
    kind.c_to_fortran(handle) as Fint
}

/// Shell: unlocked
pub fn handle_f2c(kind: HandleType, handle: Fint) -> AnyHandle {
    kind.fortran_to_c(handle.into())
}

/// Shell: unlocked
pub fn handle_toint(kind: HandleType, handle: AnyHandle) -> i32 {
    handle_c2f(kind, handle)
}

/// Shell: unlocked
pub fn handle_fromint(kind: HandleType, handle: i32) -> AnyHandle {
    handle_f2c(kind, handle)
}

/// All three forms of status have one layout.
fn copy(from: StatusIn, mut to: StatusInOut) -> Result<()> {
    *to.fields() = *from.fields();
    Ok(())
}

pub fn status_c2f(c_status: StatusIn, f_status: FortranStatusOut) -> Result<()> {
    copy(c_status, f_status)
}

pub fn status_f2c(f_status: FortranStatusIn, c_status: StatusInOut) -> Result<()> {
    copy(f_status, c_status)
}

pub fn status_c2f08(c_status: StatusIn, f08_status: F08StatusOut) -> Result<()> {
    copy(c_status, f08_status)
}

pub fn status_f082c(f08_status: F08StatusIn, c_status: StatusInOut) -> Result<()> {
    copy(f08_status, c_status)
}

pub fn status_f2f08(f_status: FortranStatusIn, f08_status: F08StatusOut) -> Result<()> {
    copy(f_status, f08_status)
}

pub fn status_f082f(f08_status: F08StatusIn, f_status: FortranStatusOut) -> Result<()> {
    copy(f08_status, f_status)
}

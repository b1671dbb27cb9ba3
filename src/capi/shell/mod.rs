//! What every entry point does around its procedure. `build.rs` writes the entry points themselves.

mod call;
pub mod codes;
mod fortran;
mod observe;
mod raise;
mod reading;
mod second_library;

pub use codes::{ToolError, ToolResult};
pub use raise::{Owner, end_job, handle_error, note_handler_of, null_file};
pub use second_library::warn_of_second_library;

use super::arg::{Raw, Value};
use crate::abi;
use call::Call;
use starling::error::Result;
use starling::sys::lock;

#[allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::all)]
mod entry_points {
    use super::*;
    use crate::capi::arg::*;
    use crate::capi::handle::kind;

    include!(concat!(env!("OUT_DIR"), "/shells.rs"));
}

/// Runs a procedure that returns an error code. Only a tool asks for the `arguments`.
#[inline(always)]
pub fn run<const N: usize>(
    call: &'static Call,
    arguments: impl FnOnce() -> [Raw; N],
    owner: impl FnOnce() -> Owner,
    procedure: impl FnOnce() -> Result<()>,
) -> i32 {
    lock::observed(
        #[inline(always)]
        || observe::before(call, &arguments()),
        #[inline(always)]
        || run_unlocked(call, owner, procedure),
        |&code| observe::after(code),
    )
}

#[inline(always)]
pub fn run_unlocked(call: &'static Call, owner: impl FnOnce() -> Owner, procedure: impl FnOnce() -> Result<()>) -> i32 {
    match procedure() {
        Ok(()) => abi::MPI_SUCCESS,
        Err(error) => raise::raise(call, error, owner()),
    }
}

/// Runs a procedure of the tool interface, which has no error handlers.
#[inline(always)]
pub fn run_tool(call: &'static Call, procedure: impl FnOnce() -> ToolResult) -> i32 {
    let _entered = call.enter();
    procedure().map_or_else(|ToolError(code)| code, |()| abi::MPI_SUCCESS)
}

/// Runs a procedure that returns a value. Only its arguments can be at fault, and then the value is zero.
#[inline(always)]
pub fn evaluate<T: Returned>(call: &'static Call, procedure: impl FnOnce() -> Result<T>) -> T::C {
    let _entered = call.enter();
    procedure().map(T::into_c).map_err(|error| raise::raise(call, error, Owner::Nobody)).unwrap_or_default()
}

pub trait Returned {
    type C: Default;

    fn into_c(self) -> Self::C;
}

/// C: double
impl Returned for f64 {
    type C = f64;

    fn into_c(self) -> f64 {
        self
    }
}

impl<T: Value> Returned for T {
    type C = i64;

    fn into_c(self) -> i64 {
        self.encode()
    }
}

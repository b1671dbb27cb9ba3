//! What every entry point does around its procedure. `build.rs` writes the entry points themselves.

pub mod codes;
mod observe;
mod raise;

pub use codes::{ToolError, ToolResult};
pub use raise::{Owner, handle_error, null_file};

use super::arg::Value;
use crate::abi;
use starling::error::Result;
use starling::sys::lock;

#[allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::all)]
mod entry_points {
    use super::*;
    use crate::capi::arg::*;
    use crate::capi::handle::kind;

    include!(concat!(env!("OUT_DIR"), "/shells.rs"));
}

/// What is known of a call at compile time.
pub struct Call {
    pub name: &'static str,
    pub takes_lock: bool,
}

impl Call {
    #[inline(always)]
    fn enter(&'static self) -> Option<lock::Entered> {
        self.takes_lock.then(lock::enter)
    }
}

/// Runs a procedure that returns an error code.
#[inline(always)]
pub fn run(call: &'static Call, owner: impl FnOnce() -> Owner, procedure: impl FnOnce() -> Result<()>) -> i32 {
    if !call.takes_lock {
        return procedure().map_or_else(|error| raise::raise(call, error, owner()), |()| abi::MPI_SUCCESS);
    }
    lock::observed(
        || (),
        #[inline(always)]
        || match procedure() {
            Ok(()) => abi::MPI_SUCCESS,
            Err(error) => raise::raise(call, error, owner()),
        },
        |_| observe::after(),
    )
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

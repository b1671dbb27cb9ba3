//! What happens when a procedure fails.

use super::kind::ObjectKind;
use crate::ensure;
use crate::error::Result;
use crate::sys::lock;
use std::cell::Cell;
use std::rc::Rc;

#[derive(Clone, Default)]
pub enum Errhandler {
    #[default]
    Fatal,
    Abort,
    Return,
    User(Rc<UserErrhandler>),
}

pub struct UserErrhandler {
    pub kind: ObjectKind,
    /// What the program calls this handler. The handle table sets it.
    pub handle: Cell<i64>,
    function: Box<dyn Fn(i64, i32)>,
}

impl Errhandler {
    /// Set by `mpiexec -initial-errhandler`, and by Open MPI's launcher.
    pub const INITIAL_VARIABLE: &str = "OMPI_MCA_mpi_initial_errhandler";

    /// That of the predefined communicators, and of errors before `MPI_Init` and after `MPI_Finalize`.
    pub fn initial() -> Errhandler {
        let name = std::env::var(Errhandler::INITIAL_VARIABLE).unwrap_or_default().to_ascii_lowercase();
        match name.trim_start_matches("mpi_errors_") {
            "return" => Errhandler::Return,
            "abort" => Errhandler::Abort,
            _ => Errhandler::Fatal,
        }
    }

    /// This handler, unless it was made for another kind of object.
    pub fn for_kind(self, kind: ObjectKind) -> Result<Errhandler> {
        if let Errhandler::User(handler) = &self {
            ensure!(handler.kind == kind, Arg, "errhandler was made for a {} and not a {kind}", handler.kind);
        }
        Ok(self)
    }

    /// `function` gets the handle of the object and the error code.
    pub fn user(kind: ObjectKind, function: impl Fn(i64, i32) + 'static) -> Errhandler {
        Errhandler::User(Rc::new(UserErrhandler { kind, handle: Cell::new(0), function: Box::new(function) }))
    }
}

impl UserErrhandler {
    pub fn call(&self, object: i64, code: i32) {
        lock::released(|| (self.function)(object, code));
    }
}

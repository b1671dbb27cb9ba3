//! What a program can attach to the objects of MPI: a name, attributes, an error handler and hints.

mod attributes;
mod errhandler;
mod info;
mod kind;
mod ordered_map;
mod user_errors;

pub use attributes::{AttributeValue, Attributes, Keyval};
pub use errhandler::{Errhandler, UserErrhandler};
pub use info::Info;
pub use kind::ObjectKind;
pub use user_errors::UserErrors;

use crate::error::Result;
use crate::sys::rare::Rare;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ffi::{OsStr, OsString};

/// The part that communicators, datatypes, windows, files and sessions share. Making one allocates nothing.
#[derive(Default)]
pub struct Common {
    /// What the program calls this object, and what its callbacks are given. The handle table sets it.
    pub handle: Cell<i64>,
    pub attributes: Attributes,
    name: Rare<Cow<'static, OsStr>>,
    errhandler: RefCell<Errhandler>,
}

impl Common {
    pub fn with_errhandler(errhandler: Errhandler) -> Common {
        Common { errhandler: RefCell::new(errhandler), ..Common::default() }
    }

    pub fn name(&self) -> Cow<'static, OsStr> {
        self.name.read(Cow::clone)
    }

    /// To a name of the standard's.
    pub fn set_name(&self, name: &'static str) {
        *self.name.borrow_mut() = OsStr::new(name).into();
    }

    /// To a name of the program's.
    pub fn rename(&self, name: OsString) {
        *self.name.borrow_mut() = name.into();
    }

    pub fn errhandler(&self) -> Errhandler {
        self.errhandler.borrow().clone()
    }

    pub fn set_errhandler(&self, errhandler: Errhandler) {
        self.errhandler.replace(errhandler);
    }

    /// Offers each attribute to a duplicate. If a copy callback fails, the duplicate is left with none.
    pub fn copy_attributes_to(&self, duplicate: &Common) -> Result<()> {
        self.attributes.copy_to(self.handle.get(), &duplicate.attributes).inspect_err(|_| {
            // The failed copy is the error to report.
            let _ = duplicate.delete_attributes();
        })
    }

    /// Runs the delete callbacks, newest attribute first. The object's handle must still be valid.
    pub fn delete_attributes(&self) -> Result<()> {
        self.attributes.delete_all(self.handle.get())
    }
}

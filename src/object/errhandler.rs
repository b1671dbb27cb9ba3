//! What happens when a procedure fails.

use super::ObjectKind;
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

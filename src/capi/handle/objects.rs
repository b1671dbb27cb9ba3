//! Binds the core's types to handles. The `C:` line makes the type a kind of argument.

use super::kind::Kind;
use super::{Handle, Object, Upgrade, table_of};
use crate::capi::value::{Name, Value};
use starling::comm::{Comm, Session};
use starling::datatype::{Datatype, Predefined};
use starling::error::Result;
use starling::group::Group;
use starling::io::File;
use starling::object::{Common, Errhandler, Info};
use starling::op::{Builtin, Op};
use starling::pml::{Message, Request};
use starling::rma::Window;
use starling::runtime;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// The types of object that have an error handler.
pub const HANDLED: &[Handled] = &[
    Handled::of::<Comm>(|any| Some(&any.downcast_ref::<Comm>()?.common)),
    Handled::of::<File>(|any| Some(&any.downcast_ref::<File>()?.common)),
    Handled::of::<Session>(|any| Some(&any.downcast_ref::<Session>()?.common)),
    Handled::of::<Window>(|any| Some(&any.downcast_ref::<Window>()?.common)),
];

/// Fills in an `impl Object` for a type that has a [`Common`].
macro_rules! given_to_callbacks {
    () => {
        fn handle_cell(&self) -> Option<&Cell<i64>> {
            Some(&self.common.handle)
        }

        #[inline]
        fn downgrade_if_in_use(&self) -> Option<Upgrade<Self>> {
            let weak = (Rc::strong_count(self) > 1).then(|| Rc::downgrade(self))?;
            Some(Box::new(move || weak.upgrade()))
        }
    };
}

/// C: MPI_Comm
impl Object for Rc<Comm> {
    table_of!(COMM, Rc<Comm>);

    fn predefined(name: &str) -> Result<Option<Self>> {
        if name == "MPI_COMM_WORLD" { runtime::world() } else { runtime::only_self() }.map(Some)
    }

    given_to_callbacks!();
}

/// C: MPI_Datatype
impl Object for Rc<Datatype> {
    table_of!(DATATYPE, Rc<Datatype>);

    fn predefined(name: &str) -> Result<Option<Self>> {
        Ok(Predefined::ALL.iter().copied().find(|predefined| predefined.name() == name).map(Datatype::predefined))
    }

    fn predefined_name(&self) -> Option<&str> {
        self.as_predefined().map(Predefined::name)
    }

    given_to_callbacks!();
}

/// C: MPI_Op
impl Object for Rc<Op> {
    table_of!(OP, Rc<Op>);

    fn predefined(name: &str) -> Result<Option<Self>> {
        Ok(Builtin::ALL.iter().copied().find(|builtin| builtin.name() == name).map(Op::builtin))
    }

    fn predefined_name(&self) -> Option<&str> {
        self.as_builtin().map(Builtin::name)
    }
}

/// C: MPI_Request
impl Object for Request {
    table_of!(REQUEST, Request);
}

/// C: MPI_Message
impl Object for Message {
    table_of!(MESSAGE, Message);
}

/// C: MPI_Session
impl Object for Rc<Session> {
    table_of!(SESSION, Rc<Session>);

    given_to_callbacks!();
}

/// C: MPI_Win
impl Object for Rc<Window> {
    table_of!(WIN, Rc<Window>);

    given_to_callbacks!();
}

/// C: MPI_File
impl Object for Rc<File> {
    table_of!(FILE, Rc<File>);

    given_to_callbacks!();
}

/// C: MPI_Group
impl Object for Group {
    table_of!(GROUP, Group);

    fn predefined(_: &str) -> Result<Option<Group>> {
        Ok(Some(Group::EMPTY))
    }

    fn predefined_name(&self) -> Option<&str> {
        self.is_empty().then_some("MPI_GROUP_EMPTY")
    }
}

/// C: MPI_Errhandler
impl Object for Errhandler {
    table_of!(ERRHANDLER, Errhandler);

    fn predefined(name: &str) -> Result<Option<Errhandler>> {
        let all = [Errhandler::Fatal, Errhandler::Abort, Errhandler::Return];
        Ok(all.into_iter().find(|handler| handler.predefined_name() == Some(name)))
    }

    fn predefined_name(&self) -> Option<&str> {
        match self {
            Errhandler::Fatal => Some("MPI_ERRORS_ARE_FATAL"),
            Errhandler::Abort => Some("MPI_ERRORS_ABORT"),
            Errhandler::Return => Some("MPI_ERRORS_RETURN"),
            Errhandler::User(_) => None,
        }
    }

    fn handle_cell(&self) -> Option<&Cell<i64>> {
        if let Errhandler::User(handler) = self { Some(&handler.handle) } else { None }
    }
}

/// C: MPI_Info
impl Object for Rc<RefCell<Info>> {
    table_of!(INFO, Rc<RefCell<Info>>);

    fn predefined(_: &str) -> Result<Option<Self>> {
        Ok(Some(Rc::new(super::environment::describe(Vec::new()).into())))
    }
}

/// Hints. They come in as a copy, of which the null handle is an empty one, and go out as a new object.
impl Value for Info {
    fn decode(bits: i64, name: Name) -> Result<Info> {
        Ok(Option::<Rc<RefCell<Info>>>::decode(bits, name)?.map(|info| info.borrow().clone()).unwrap_or_default())
    }

    fn encode(self) -> i64 {
        Rc::new(RefCell::new(self)).encode()
    }

    fn none() -> i64 {
        Rc::<RefCell<Info>>::none()
    }

    fn from_fortran(bits: i64) -> i64 {
        Rc::<RefCell<Info>>::from_fortran(bits)
    }

    fn to_fortran(bits: i64) -> i64 {
        Rc::<RefCell<Info>>::to_fortran(bits)
    }
}

/// How the error path finds the handler of one type of object.
pub struct Handled {
    pub kind: &'static Kind,
    pub find: fn(i64) -> Option<Rc<dyn Any>>,
    pub common: fn(&dyn Any) -> Option<&Common>,
}

impl Handled {
    pub const fn of<T: 'static>(common: fn(&dyn Any) -> Option<&Common>) -> Handled
    where
        Rc<T>: Object,
    {
        Handled { kind: Rc::<T>::KIND, find: |bits| Some(Handle::<Rc<T>>::from_bits(bits).get().ok()?), common }
    }
}

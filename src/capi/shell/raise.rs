//! The path of a failed call: find the error handler and run it.

use super::call::Call;
use super::codes;
use crate::capi::arg::{Handle, Raw};
use crate::capi::handle::kind::{self, Kind};
use crate::capi::handle::objects::HANDLED;
use starling::comm::{Comm, Session};
use starling::error::{Class, Error};
use starling::io::File;
use starling::object::{Common, Errhandler, ObjectKind};
use starling::rma::Window;
use starling::runtime;
use starling::sys::lock::{self, Guarded};
use std::any::Any;
use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The argument whose error handler runs, unless the error names an object itself.
#[derive(Clone, Copy)]
pub enum Owner {
    Given(&'static Kind, Raw),
    /// The argument points to the handle.
    Behind(&'static Kind, Raw),
    NoFile,
    Nobody,
}

/// An error handler, and the handle that it is given.
type Chosen = (Errhandler, i64);

#[cold]
#[inline(never)]
pub(super) fn raise(call: &Call, error: Error, owner: Owner) -> i32 {
    let _entered = (!call.takes_lock).then(lock::enter);
    let named = error.object().and_then(|object| handler_of(&**object));
    let (handler, object) = named.or_else(|| owner.handler()).unwrap_or_else(default_handler);
    let code = codes::code_of(&error);
    handle_error(&handler, object, code, &format!("{}: {error} ({})", call.name, error.class().name()));
    code
}

/// Does what an error handler says. `message` is for those that end the job.
pub fn handle_error(handler: &Errhandler, object: i64, code: i32, message: &str) {
    match handler {
        Errhandler::Fatal | Errhandler::Abort => end_job(code, message),
        Errhandler::Return => {}
        Errhandler::User(handler) => {
            let call = || handler.call(object, code);
            match handler.kind {
                ObjectKind::Comm => Handle::<Rc<Comm>>::from_bits(object).pinned_for(call),
                ObjectKind::File => Handle::<Rc<File>>::from_bits(object).pinned_for(call),
                ObjectKind::Session => Handle::<Rc<Session>>::from_bits(object).pinned_for(call),
                ObjectKind::Window => Handle::<Rc<Window>>::from_bits(object).pinned_for(call),
                ObjectKind::Datatype => unreachable!("datatypes have no error handlers"),
            }
        }
    }
}

/// From inside the library or outside. Names the rank, if there is one yet.
pub fn end_job(code: i32, message: &str) -> ! {
    let _entered = (!lock::is_inside()).then(lock::enter);
    match runtime::get() {
        Some(runtime) => runtime::abort(code, &format!("rank {}: {message}", runtime.job.rank())),
        None => runtime::abort(code, message),
    }
}

/// What `MPI_FILE_NULL` has in common with files: the error handler, which new files inherit.
pub fn null_file() -> &'static Common {
    static NULL_FILE: Guarded<LazyCell<Common>> =
        Guarded::new(LazyCell::new(|| Common::with_errhandler(Errhandler::Return)));
    NULL_FILE.get(lock::entered()).handle.set(kind::FILE.null());
    NULL_FILE.get(lock::entered())
}

fn chosen(common: &Common) -> Chosen {
    (common.errhandler(), common.handle.get())
}

fn handler_of(object: &dyn Any) -> Option<Chosen> {
    HANDLED.iter().find_map(|handled| (handled.common)(object)).map(chosen)
}

fn handler_by_handle(kind: &Kind, bits: i64) -> Option<Chosen> {
    if kind.class == Class::Errhandler {
        let handler = Handle::<Errhandler>::from_bits(bits).get().ok()?;
        let is_for_sessions = matches!(&handler, Errhandler::User(it) if it.kind == ObjectKind::Session);
        return Some((handler, if is_for_sessions { kind::SESSION.null() } else { kind::COMM.null() }));
    }
    let handled = HANDLED.iter().find(|handled| handled.kind.class == kind.class)?;
    handler_of(&*(handled.find)(bits)?)
}

impl Owner {
    fn handler(self) -> Option<Chosen> {
        let (kind, raw, bits) = match self {
            Owner::Given(kind, raw) => (kind, raw, raw.bits()),
            Owner::Behind(kind, raw) => (kind, raw, raw.non_null().map_or(-1, |raw| raw.load_bits(0))),
            Owner::NoFile => return Some(chosen(null_file())),
            Owner::Nobody => return None,
        };
        handler_by_handle(kind, if raw.is_fortran() { kind.fortran_to_c(bits) } else { bits })
            .or_else(|| (kind.class == Class::File).then(|| chosen(null_file())))
    }
}

/// Whether the program has given `MPI_COMM_SELF` a handler.
static SELF_HAS_HANDLER: AtomicBool = AtomicBool::new(false);

pub fn note_handler_of(comm: &Common) {
    SELF_HAS_HANDLER.fetch_or(kind::COMM.named("MPI_COMM_SELF") == Some(comm.handle.get()), Relaxed);
}

/// For an error that belongs to no object. Since MPI 4.0 it is that of `MPI_COMM_SELF`, but older programs set only that
/// of `MPI_COMM_WORLD`.
fn default_handler() -> Chosen {
    let name = if SELF_HAS_HANDLER.load(Relaxed) { "MPI_COMM_SELF" } else { "MPI_COMM_WORLD" };
    let handler = kind::COMM.named(name).and_then(|bits| handler_by_handle(&kind::COMM, bits));
    handler.unwrap_or_else(|| (Errhandler::initial(), kind::COMM.null()))
}

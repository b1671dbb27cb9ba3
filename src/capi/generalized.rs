//! Generalized requests: operations that the program carries out itself.

use super::arg::*;
use starling::error::Result;
use starling::pml::{External, Outcome, Request};
use starling::sys::lock;
use starling::{ensure, error, runtime};
use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;

pub(super) struct Generalized {
    query: QueryFunction,
    free: FreeFunction,
    cancel: CancelFunction,
    extra_state: ExtraState,
    is_complete: Cell<bool>,
    /// The program has freed the request, whose handle stays good for `MPI_Grequest_complete`.
    is_abandoned: Cell<bool>,
}

impl External for Generalized {
    fn is_complete(&self) -> bool {
        self.is_complete.get()
    }
}

impl Generalized {
    #[inline]
    pub(super) fn of(request: &Request) -> Option<Rc<Generalized>> {
        (request.as_external()?.clone() as Rc<dyn Any>).downcast().ok()
    }

    pub(super) fn query(&self) -> Outcome {
        let (result, status) = lock::released(|| self.query.call(self.extra_state));
        Outcome { status, result }
    }

    pub(super) fn cancel(&self) -> Result<()> {
        let is_complete = self.is_complete();
        lock::released(|| self.cancel.call(self.extra_state, is_complete))
    }

    /// Frees the request now if it is complete, and otherwise when it becomes so.
    pub(super) fn release(&self, handle: Handle<Request>) -> Result<()> {
        self.is_abandoned.set(true);
        if !self.is_complete() {
            return Ok(());
        }
        handle.take()?;
        lock::released(|| self.free.call(self.extra_state))
    }
}

pub fn grequest_start(
    query_fn: QueryFunction,
    free_fn: FreeFunction,
    cancel_fn: CancelFunction,
    extra_state: ExtraState,
    request: Out<Handle<Request>>,
) -> Result<()> {
    let (is_complete, is_abandoned) = (Cell::new(false), Cell::new(false));
    let operation =
        Generalized { query: query_fn, free: free_fn, cancel: cancel_fn, extra_state, is_complete, is_abandoned };
    request.set(Handle::new(Request::external(Rc::new(operation))));
    Ok(())
}

pub fn grequest_complete(request: Handle<Request>) -> Result<()> {
    let operation = request.with(|request| Generalized::of(request))?;
    let operation = operation.ok_or_else(|| error!(Request, "request is not a generalized request"))?;
    ensure!(!operation.is_complete.replace(true), Request, "request is complete already");
    runtime::running()?.pml.progress.wake_threads();
    if operation.is_abandoned.get() { operation.release(request) } else { Ok(()) }
}

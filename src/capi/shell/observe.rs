//! The hooks around a call. They are on until MPI has started, and after that only for a tool that needs them.

use crate::capi::arg::Handle;
use starling::comm::Comm;
use starling::sys::lock;
use starling::{diagnose, runtime};
use std::rc::Rc;

#[cold]
#[inline(never)]
pub fn after() {
    if let Some(runtime) = runtime::get() {
        diagnose::attach(runtime, Handle::<Rc<Comm>>::all);
        lock::set_observed(false);
    }
}

//! A rank's side of the deadlock report. It only tells `mpiexec` what it sees, in [`notes`]; all judging is done there.

mod caller;
pub mod notes;
mod stall;

use crate::comm::Comm;
use crate::runtime::{self, Runtime};
use notes::{Note, tell};
use std::rc::Rc;

/// Starts to watch this process. `comms` gives the communicators that the program holds.
pub fn attach(runtime: &'static Runtime, comms: fn() -> Vec<Rc<Comm>>) {
    if runtime.job.has_mpiexec() {
        runtime.pml.set_monitor(Box::new(stall::Watch::new(runtime, comms)));
    }
}

/// Follows the end of a session or of the world model, after which the process may exit.
pub fn take_leave() {
    if let Some(runtime) = runtime::get() {
        tell(runtime, Note::Finished(stall::frame_counts(runtime.pml)));
    }
}

//! A rank's side of deadlock and crash reports, and of `--check`, `--profile` and `--trace`. It only tells `mpiexec`
//! what it sees, in [`notes`]; whatever takes two ranks to judge is judged there.

mod buffers;
pub mod call_record;
mod caller;
mod check;
pub mod crash;
pub mod labels;
pub mod notes;
mod profile;
pub mod python;
pub mod records;
mod stall;
mod tools;
pub mod trace;
pub mod usage;

pub use tools::{Handles, Tools};

use crate::runtime::{self, Runtime};
use notes::{Note, ProcessInfo, send_note};

/// Starts to watch this process. Gives the tools that want to see every call, if any do.
pub fn attach<Place>(runtime: &'static Runtime, handles: Handles) -> Option<Tools<Place>> {
    if runtime.job.has_mpiexec() {
        runtime.pml.progress.activity.set_monitor(Box::new(stall::StallMonitor::new(runtime, handles.comms)));
        crash::watch(runtime);
        send_note(runtime, Note::Started(ProcessInfo::own(runtime)));
        if runtime.job.tools().debugger {
            // `mpiexec` stops for its debugger at the last rank's note, and so ends the fence only after that.
            _ = runtime.job.fence();
        }
    }
    Tools::new(runtime, handles)
}

/// Follows the end of a session or of the world model, after which the process may exit.
pub fn report_finalized() {
    if let Some(runtime) = runtime::get() {
        send_note(runtime, Note::Finished(stall::frame_counts(runtime.pml)));
    }
}

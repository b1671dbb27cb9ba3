//! What a rank tells `mpiexec` about itself.

use super::crash::Backtrace;
use super::labels::{Call, CommLabel};
use super::records::Record;
use super::trace::Span;
use super::usage::Profile;
use crate::btl::FrameCount;
use crate::comm::wire;
use crate::group::ProcName;
use crate::runtime::Runtime;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

#[derive(Serialize, Deserialize)]
pub struct RankNote {
    pub from: ProcName,
    pub note: Note,
}

#[derive(Serialize, Deserialize)]
pub enum Note {
    Started(ProcessInfo),
    /// Nothing has moved for a while. It is never taken back: `mpiexec` asks before it believes it.
    Stalled,
    /// The answer to a question.
    Snapshot(Snapshot),
    Finished(FrameCounts),
    Records(Vec<Record>),
    Profile(Profile),
    Trace(Vec<Span>),
    Crashed(Backtrace),
}

pub(super) fn send_note(runtime: &Runtime, note: Note) {
    runtime.job.tell_mpiexec(encode_note(runtime, note));
}

pub(super) fn encode_note(runtime: &Runtime, note: Note) -> Vec<u8> {
    wire::encode(&RankNote { from: runtime.pml.process.name_of(runtime.pml.process.me()), note })
}

/// Where a debugger finds a rank. The process that `mpiexec` has started may be only a wrapper.
#[derive(Serialize, Deserialize)]
pub struct ProcessInfo {
    pub host: OsString,
    pub executable: OsString,
    pub pid: i32,
    pub job_size: u32,
}

impl ProcessInfo {
    pub(super) fn own(runtime: &Runtime) -> ProcessInfo {
        ProcessInfo {
            host: nix::unistd::gethostname().unwrap_or_default(),
            executable: std::env::current_exe().unwrap_or_default().into(),
            pid: nix::unistd::getpid().as_raw(),
            job_size: runtime.job.size(),
        }
    }
}

/// For each peer over the network.
pub type FrameCounts = Vec<(ProcName, FrameCount)>;

/// What a process is waiting for.
#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Given if it is stalled. If two snapshots agree on it, the process did nothing between them.
    pub epoch: Option<u64>,
    /// One for each thread that waits in MPI.
    pub calls: Vec<Call>,
    pub is_polling: bool,
    /// Whether it has further threads that might call MPI.
    pub has_other_threads: bool,
    pub needs: Vec<Need>,
    /// Messages that have arrived and have no receive.
    pub unexpected: Vec<Address>,
    pub frames: FrameCounts,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Need {
    pub kind: NeedKind,
    pub address: Address,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NeedKind {
    Message,
    /// A receive for a message of so many bytes.
    Receive(usize),
    /// The peer's part in a collective.
    Collective,
}

/// The other end of a message. `None` is a wildcard.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub peer: Option<ProcName>,
    pub tag: Option<i32>,
    pub comm: CommLabel,
}

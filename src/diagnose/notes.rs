//! What a rank tells `mpiexec` about itself.

use crate::btl::FrameCount;
use crate::comm::{Comm, wire};
use crate::group::ProcName;
use crate::runtime::Runtime;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

#[derive(Serialize, Deserialize)]
pub struct Letter {
    pub from: ProcName,
    pub note: Note,
}

#[derive(Serialize, Deserialize)]
pub enum Note {
    /// Nothing has moved for a while. It is never taken back: `mpiexec` asks before it believes it.
    Stalled,
    /// The answer to a question.
    Snapshot(Snapshot),
    Finished(FrameCounts),
}

pub(super) fn tell(runtime: &Runtime, note: Note) {
    runtime.job.tell_mpiexec(wire::encode(&Letter { from: runtime.pml.name_of(runtime.pml.me()), note }));
}

/// For each peer over the network.
pub type FrameCounts = Vec<(ProcName, FrameCount)>;

/// A call of the program's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub site: Option<Site>,
}

/// An instruction, by its address in an executable or a library.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub object: OsString,
    pub address: u64,
}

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
    pub strays: Vec<Address>,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommLabel {
    pub context: u64,
    /// Empty unless the program or the standard has named it.
    pub name: String,
    pub size: u32,
}

impl CommLabel {
    pub(super) fn of(comm: &Comm) -> CommLabel {
        let context = comm.context().unwrap_or_default().0;
        CommLabel { context, name: comm.common.name().into_owned(), size: comm.size() }
    }
}

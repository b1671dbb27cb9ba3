//! What a rank tells `mpiexec` about itself.

use super::labels::{Call, CommLabel};
use super::records::Record;
use super::usage::Profile;
use crate::btl::FrameCount;
use crate::comm::wire;
use crate::group::ProcName;
use crate::runtime::Runtime;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct RankNote {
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
    Records(Vec<Record>),
    Profile(Profile),
}

pub(super) fn send_note(runtime: &Runtime, note: Note) {
    runtime
        .job
        .tell_mpiexec(wire::encode(&RankNote { from: runtime.pml.process.name_of(runtime.pml.process.me()), note }));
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

//! The two names of a process.

/// A process, as this process numbers it: the ranks of our own job first, then those of other jobs as we meet them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Proc(pub u32);

impl Proc {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A process, as every process names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ProcName {
    pub job: u64,
    pub rank: u32,
}

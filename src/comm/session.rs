//! Sessions and process sets.

use super::memory_kinds::MemoryKinds;
use crate::error;
use crate::error::Result;
use crate::group::{Group, Proc};
use crate::object::{Common, Info};
use crate::pml::{Attachment, Pml};

pub struct Session {
    pub common: Common,
    pub attachment: Attachment,
    pub pml: &'static Pml,
    pub memory_kinds: MemoryKinds,
    /// The level of thread support, as the hint names it.
    pub thread_level: &'static str,
}

impl Session {
    /// Marks a group as this session's.
    pub fn claim(&self, group: Group) -> Group {
        group.in_session(self.common.handle.get())
    }

    pub fn hints(&self) -> Info {
        let mut hints = self.memory_kinds.as_hint();
        hints.set("thread_level", self.thread_level);
        hints
    }
}

/// A process set.
#[derive(Clone, Copy, Hash)]
pub enum Pset {
    World,
    OnlySelf,
}

impl Pset {
    pub const ALL: [Pset; 2] = [Pset::World, Pset::OnlySelf];

    pub fn name(self) -> &'static str {
        match self {
            Pset::World => "mpi://WORLD",
            Pset::OnlySelf => "mpi://SELF",
        }
    }

    pub fn named(name: &str) -> Result<Pset> {
        let found = Pset::ALL.into_iter().find(|pset| pset.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| error!(Arg, "pset_name is {name:?}; the process sets are {:?}", Pset::ALL.map(Pset::name)))
    }

    pub fn group(self, pml: &Pml) -> Group {
        match self {
            Pset::World => Group::range(Proc(0), pml.process.job_size()),
            Pset::OnlySelf => Group::range(pml.process.me(), 1),
        }
    }
}

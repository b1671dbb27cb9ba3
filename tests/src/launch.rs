//! Our `mpiexec`, over each transport.

use crate::places::prefix;
use crate::run::command;
use std::process::Command;

/// How the ranks of a job reach each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Sm,
    Tcp,
    /// Several pretended hosts: shared memory within each, TCP between them.
    Mixed,
}

impl Transport {
    pub const ALL: [Transport; 3] = [Transport::Sm, Transport::Tcp, Transport::Mixed];

    pub fn name(self) -> &'static str {
        match self {
            Transport::Sm => "sm",
            Transport::Tcp => "tcp",
            Transport::Mixed => "mixed",
        }
    }

    /// The environment variable that selects it for a job of this size.
    pub fn setting(self, ranks: u32) -> (&'static str, &'static str) {
        match self {
            Transport::Sm | Transport::Tcp => ("STARLING_BTL", self.name()),
            Transport::Mixed => ("STARLING_RANKS_PER_HOST", if ranks > 2 { "2" } else { "1" }),
        }
    }

    /// `mpiexec -n RANKS` over this transport.
    pub fn mpiexec(self, ranks: u32) -> Command {
        let mut launcher = mpiexec(ranks);
        launcher.envs([self.setting(ranks)]);
        launcher
    }
}

/// Our `mpiexec -n RANKS`; add the program and its arguments.
pub fn mpiexec(ranks: u32) -> Command {
    let mut launcher = command(prefix().join("bin/mpiexec"));
    launcher.args(["-n", &ranks.to_string()]);
    launcher
}

//! Jobs over libfabric's `tcp` provider, which needs no card.

use crate::places::{conda, prefix};
use crate::run::isolated;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Libfabric {
    /// Debian's 1.17.
    V1,
    /// conda-forge's.
    V2,
}

impl Libfabric {
    pub const ALL: [Libfabric; 2] = [Libfabric::V1, Libfabric::V2];

    /// `mpiexec -n RANKS` in a network namespace, with this libfabric for all traffic.
    pub fn mpiexec(self, ranks: u32) -> Command {
        let mut launcher = isolated(prefix().join("bin/mpiexec"));
        launcher.args(["-n", &ranks.to_string()]).env("STARLING_BTL", "ofi").env("FI_PROVIDER", "tcp");
        if self == Libfabric::V2 {
            let folder = conda("libfabric").join("lib");
            assert!(folder.join("libfabric.so.1").exists(), "{} has no libfabric", folder.display());
            launcher.env("LD_LIBRARY_PATH", folder);
        }
        launcher
    }
}

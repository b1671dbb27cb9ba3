//! The three binary interfaces.

use crate::places::prefix;
use crate::run::command;
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    Standard,
    OpenMpi,
    Mpich,
}

impl Abi {
    pub const ALL: [Abi; 3] = [Abi::Standard, Abi::OpenMpi, Abi::Mpich];
    pub const OLDER: [Abi; 2] = [Abi::OpenMpi, Abi::Mpich];

    pub fn name(self) -> &'static str {
        match self {
            Abi::Standard => "standard",
            Abi::OpenMpi => "openmpi",
            Abi::Mpich => "mpich",
        }
    }

    /// Our library for this ABI.
    pub fn library(self) -> PathBuf {
        prefix().join("lib").join(match self {
            Abi::Standard => "libmpi_abi.so.1",
            Abi::OpenMpi => "libmpi.so.40",
            Abi::Mpich => "libmpi.so.12",
        })
    }

    /// What `LD_PRELOAD` names to replace Debian's library of this ABI.
    pub fn preload(self) -> PathBuf {
        if self == Abi::Mpich { prefix().join("lib/libmpich.so.12") } else { self.library() }
    }

    /// Our wrapper of this name, building for this ABI.
    pub fn our_wrapper(self, name: &str) -> Command {
        let mut wrapper = Abi::Standard.wrapper(name);
        wrapper.args(["--abi", self.name()]);
        wrapper
    }

    /// A wrapper such as `mpicc` or `mpif90`: ours for the standard ABI, Debian's stock one for the others.
    pub fn wrapper(self, name: &str) -> Command {
        match self {
            Abi::Standard => command(prefix().join("bin").join(name)),
            _ => command(format!("{name}.{}", self.name())),
        }
    }
}

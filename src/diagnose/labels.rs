//! What a report needs to name a call or a communicator.

use crate::comm::Comm;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

/// A call of the program's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub site: Option<Site>,
    pub python: Option<PythonLine>,
}

/// The innermost line of Python that has led to a call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PythonLine {
    pub file: String,
    pub function: String,
    pub line: u32,
}

/// An instruction, by its address in an executable or a library.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site {
    pub object: OsString,
    pub address: u64,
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
        CommLabel { context, name: comm.common.name().to_string_lossy().into(), size: comm.size() }
    }
}

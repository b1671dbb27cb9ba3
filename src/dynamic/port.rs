//! Port names. A name holds all that a client needs, the right to connect included.

use crate::comm::wire::{decode, encode};
use crate::error;
use crate::error::{Error, Result};
use crate::group::{Proc, ProcName};
use crate::pml::Pml;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// Keeps a name from looking like an option on a command line.
const PREFIX: &str = "port:";

/// A process, and how to reach it from any job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Contact {
    pub name: ProcName,
    address: Vec<u8>,
}

impl Contact {
    pub fn own(pml: &Pml) -> Result<Contact> {
        Ok(Contact { name: pml.process.name_of(pml.process.me()), address: pml.address_of(pml.process.me())? })
    }

    pub fn add_peer(&self, pml: &Pml) -> Result<Proc> {
        pml.add_peer(self.name, &self.address)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Port {
    pub owner: Contact,
    pub number: u32,
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", BASE64.encode(encode(self)))
    }
}

impl FromStr for Port {
    type Err = Error;

    /// Forgives the white space that a name picks up in a file.
    fn from_str(text: &str) -> Result<Port> {
        let bytes = text.trim().strip_prefix(PREFIX).and_then(|code| BASE64.decode(code).ok());
        let port = bytes.and_then(|bytes| decode(&bytes).ok());
        port.ok_or_else(|| error!(Port, "port_name is {text:?}, which MPI_Open_port did not return"))
    }
}

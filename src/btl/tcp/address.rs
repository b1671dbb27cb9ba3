//! Where processes listen, and the endpoint addresses that tell others so.

use super::handshake::Key;
use crate::error;
use crate::error::Result;
use crate::group::ProcName;
use ipnet::IpNet;
use socket2::SockAddr;
use std::fmt;
use std::net::SocketAddr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// An abstract Unix socket, by which other jobs on the same machine reach this process.
    Local(ProcName),
    Ip(SocketAddr),
}

impl Address {
    pub fn to_kernel(self) -> SockAddr {
        match self {
            Address::Local(_) => SockAddr::unix(self.to_string().replace('@', "\0")).expect("the name is short"),
            Address::Ip(address) => address.into(),
        }
    }

    pub fn crosses_a_network(self) -> bool {
        matches!(self, Address::Ip(address) if !address.ip().is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Local(ProcName { job, rank }) => write!(f, "@starling-{job:x}-{rank}"),
            Address::Ip(address) => address.fmt(f),
        }
    }
}

/// All that is needed to connect to a process. It travels as text: `KEY,ADDRESS,ADDRESS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EndpointAddress {
    pub key: Key,
    pub addresses: Vec<SocketAddr>,
}

impl EndpointAddress {
    /// Leaves out the addresses that would make the text longer than `longest` bytes.
    pub fn to_bytes(&self, longest: usize) -> Vec<u8> {
        let mut text = format!("{:x}", self.key.0);
        for entry in self.addresses.iter().map(|address| format!(",{address}")) {
            if text.len() + entry.len() <= longest {
                text += &entry;
            }
        }
        text.into_bytes()
    }

    pub fn parse(bytes: &[u8]) -> Result<EndpointAddress> {
        let text = String::from_utf8_lossy(bytes);
        let mut fields = text.split(',');
        let key = fields.next().and_then(|key| u128::from_str_radix(key, 16).ok());
        let addresses = fields.map(|address| address.parse().ok()).collect::<Option<_>>();
        let endpoint = key.zip(addresses).map(|(key, addresses)| EndpointAddress { key: Key(key), addresses });
        endpoint.ok_or_else(|| error!(Port, "{text:?} is not the address of a process"))
    }
}

/// Keeps those of a peer's addresses that can lead to it, and puts first those that share a subnet with `ours`.
///
/// Loopback, and an address that we have too, as with docker0, lead to this host. They are kept only for a peer that
/// has no other, and so is on this host if it can be reached at all.
pub fn choose_routes(theirs: &mut Vec<SocketAddr>, ours: &[IpNet]) {
    let is_remote =
        |address: &SocketAddr| !address.ip().is_loopback() && ours.iter().all(|network| network.addr() != address.ip());
    if theirs.iter().any(is_remote) {
        theirs.retain(is_remote);
    }
    theirs.sort_by_key(|address| !ours.iter().any(|network| network.contains(&address.ip())));
}

//! Where processes listen, and the cards on which they say so.

use super::handshake::Key;
use crate::error::{Doing, Result};
use crate::group::ProcName;
use crate::wireup::interfaces::{self, Interface};
use crate::{ensure, error};
use ipnet::IpNet;
use socket2::SockAddr;
use std::fmt;
use std::net::{IpAddr, SocketAddr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// An abstract Unix socket, by which other jobs on the same machine call this process.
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

/// How to call a process. It travels as text: `KEY,ADDRESS,ADDRESS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    pub key: Key,
    pub addresses: Vec<SocketAddr>,
}

impl Card {
    /// Leaves out the last addresses, if need be.
    pub fn to_bytes(&self, longest: usize) -> Vec<u8> {
        let mut text = format!("{:x}", self.key.0);
        for entry in self.addresses.iter().map(|address| format!(",{address}")) {
            if text.len() + entry.len() <= longest {
                text += &entry;
            }
        }
        text.into_bytes()
    }

    pub fn parse(bytes: &[u8]) -> Result<Card> {
        let text = String::from_utf8_lossy(bytes);
        let mut fields = text.split(',');
        let key = fields.next().and_then(|key| u128::from_str_radix(key, 16).ok());
        let addresses = fields.map(|address| address.parse().ok()).collect::<Option<_>>();
        let card = key.zip(addresses).map(|(key, addresses)| Card { key: Key(key), addresses });
        card.ok_or_else(|| error!(Port, "{text:?} is not the address of a process"))
    }
}

/// This machine's addresses with their subnets: those of the interfaces or subnets `wanted`, or all if none is.
pub fn local_networks(wanted: &[&str]) -> Result<Vec<IpNet>> {
    // A link-local address means nothing without an interface number, which differs between hosts.
    let is_scoped = |network: IpNet| matches!(network.addr(), IpAddr::V6(ip) if ip.is_unicast_link_local());
    let listed = interfaces::all().doing("listing the network interfaces")?;
    let usable: Vec<Interface> = listed.filter(|it| it.is_up && !is_scoped(it.network)).collect();
    let is_wanted = |name: &str, ip: IpAddr| {
        let names = |word: &&str| *word == name || word.parse().is_ok_and(|subnet: IpNet| subnet.contains(&ip));
        wanted.is_empty() || wanted.iter().any(names)
    };
    let mut chosen: Vec<IpNet> =
        usable.iter().filter(|it| is_wanted(&it.name, it.network.addr())).map(|it| it.network).collect();
    let all = usable.iter().map(|it| format!("{} {}", it.name, it.network)).collect::<Vec<_>>().join(", ");
    let wanted = wanted.join(",");
    ensure!(!chosen.is_empty(), Other, "no interface that is up matches STARLING_TCP_INTERFACES={wanted} among: {all}");
    chosen.sort_by_key(|network| (network.addr().is_loopback(), network.addr().is_ipv6()));
    Ok(chosen)
}

/// Keeps those of a peer's addresses that can lead to it, and puts first those that share a subnet with `ours`.
///
/// Loopback, and an address that we have too, as with docker0, lead to this host. They are kept only for a peer that
/// has no other, and so is on this host if it can be reached at all.
pub fn choose_routes(theirs: &mut Vec<SocketAddr>, ours: &[IpNet]) {
    let leads_away =
        |address: &SocketAddr| !address.ip().is_loopback() && ours.iter().all(|network| network.addr() != address.ip());
    if theirs.iter().any(leads_away) {
        theirs.retain(leads_away);
    }
    theirs.sort_by_key(|address| !ours.iter().any(|network| network.contains(&address.ip())));
}

//! Where processes listen, and the cards on which they say so.

use super::handshake::Key;
use crate::error::{Doing, Result};
use crate::group::ProcName;
use crate::{ensure, error};
use ipnet::IpNet;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;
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
    let usable: Vec<(String, IpNet)> = nix::ifaddrs::getifaddrs()
        .doing("listing the network interfaces")?
        .filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP))
        .filter_map(|interface| {
            let network = IpNet::with_netmask(ip_of(interface.address?)?, ip_of(interface.netmask?)?).ok()?;
            // A link-local address means nothing without an interface number, which differs between hosts.
            let is_scoped = matches!(network.addr(), IpAddr::V6(ip) if ip.is_unicast_link_local());
            (!is_scoped).then_some((interface.interface_name, network))
        })
        .collect();
    let is_wanted = |name: &str, ip: IpAddr| {
        let names = |word: &&str| *word == name || word.parse().is_ok_and(|subnet: IpNet| subnet.contains(&ip));
        wanted.is_empty() || wanted.iter().any(names)
    };
    let mut chosen: Vec<IpNet> =
        usable.iter().filter(|(name, network)| is_wanted(name, network.addr())).map(|entry| entry.1).collect();
    let all = usable.iter().map(|(name, network)| format!("{name} {network}")).collect::<Vec<_>>().join(", ");
    let wanted = wanted.join(",");
    ensure!(!chosen.is_empty(), Other, "no interface that is up matches STARLING_TCP_INTERFACES={wanted} among: {all}");
    chosen.sort_by_key(|network| (network.addr().is_loopback(), network.addr().is_ipv6()));
    Ok(chosen)
}

fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    address.as_sockaddr_in().map(|v4| v4.ip().into()).or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}

/// Puts first the addresses that share a subnet with `ours`, and last those that we have too, as with docker0.
pub fn sort_by_promise(theirs: &mut [SocketAddr], ours: &[IpNet]) {
    theirs.sort_by_key(|address| {
        let is_also_ours = ours.iter().any(|network| network.addr() == address.ip());
        let is_routed = !ours.iter().any(|network| network.contains(&address.ip()));
        (is_also_ours, is_routed)
    });
}

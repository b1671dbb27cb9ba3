//! This machine's IP addresses.

use ipnet::IpNet;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;
use std::net::IpAddr;

/// An interface has one of these for each of its addresses.
pub struct Interface {
    pub name: String,
    /// The address, with its subnet.
    pub network: IpNet,
    pub is_up: bool,
}

pub fn all() -> nix::Result<impl Iterator<Item = Interface>> {
    Ok(getifaddrs()?.filter_map(|InterfaceAddress { interface_name, flags, address, netmask, .. }| {
        let network = IpNet::with_netmask(ip_of(address?)?, ip_of(netmask?)?).ok()?;
        Some(Interface { name: interface_name, network, is_up: flags.contains(InterfaceFlags::IFF_UP) })
    }))
}

fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    address.as_sockaddr_in().map(|v4| v4.ip().into()).or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}

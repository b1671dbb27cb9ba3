//! Which of this machine's addresses the transport uses.

use crate::error::{Doing, Result};
use crate::wireup::interfaces::{self, Interface};
use crate::{ensure, settings};
use ipnet::IpNet;
use std::net::IpAddr;

const OWN_VARIABLE: &str = "STARLING_TCP_INTERFACES";
/// The same for other libraries, of which the first that is set counts. Hydra sets the second for `-iface`.
const INCLUDING_VARIABLES: [&str; 4] =
    ["OMPI_MCA_btl_tcp_if_include", "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "HYDRA_IFACE", "I_MPI_HYDRA_IFACE"];
const EXCLUDING_VARIABLE: &str = "OMPI_MCA_btl_tcp_if_exclude";

pub struct Selection {
    include: Option<List>,
    exclude: Option<List>,
}

/// Names of interfaces, subnets and addresses, between commas.
struct List {
    variable: &'static str,
    text: String,
}

impl List {
    fn read(variable: &'static str) -> Option<List> {
        let text = std::env::var_os(variable)?.to_string_lossy().trim().to_owned();
        (!text.is_empty()).then_some(List { variable, text })
    }

    fn names(&self, Interface { name, network, .. }: &Interface) -> bool {
        let ip = network.addr();
        let covers = |word: &str| word.parse() == Ok(ip) || word.parse().is_ok_and(|net: IpNet| net.contains(&ip));
        self.text.split(',').map(str::trim).any(|word| word == name || covers(word))
    }
}

impl Selection {
    /// Our own setting, where there is one, replaces those of other libraries.
    pub fn from_environment() -> Selection {
        match settings::get().tcp_interfaces.clone() {
            Some(text) => Selection { include: Some(List { variable: OWN_VARIABLE, text }), exclude: None },
            None => Selection {
                include: INCLUDING_VARIABLES.into_iter().find_map(List::read),
                exclude: List::read(EXCLUDING_VARIABLE),
            },
        }
    }

    pub fn is_unset(&self) -> bool {
        self.include.is_none() && self.exclude.is_none()
    }

    /// The chosen addresses with their subnets, loopback last.
    pub fn networks(&self) -> Result<Vec<IpNet>> {
        // A link-local address means nothing without an interface number, which differs between hosts.
        let is_scoped = |network: IpNet| matches!(network.addr(), IpAddr::V6(ip) if ip.is_unicast_link_local());
        let listed = interfaces::all().doing("listing the network interfaces")?;
        self.choose(&listed.filter(|it| it.is_up && !is_scoped(it.network)).collect::<Vec<_>>())
    }

    fn choose(&self, usable: &[Interface]) -> Result<Vec<IpNet>> {
        let is_named = |it: &Interface| self.exclude.as_ref().is_some_and(|list| list.names(it));
        // Whoever excludes a link by its IPv4 subnet does not want it used over IPv6 either.
        let is_excluded = |it: &Interface| {
            is_named(it)
                || it.network.addr().is_ipv6() && usable.iter().any(|other| other.name == it.name && is_named(other))
        };
        let is_chosen = |it: &&Interface| self.include.as_ref().is_none_or(|list| list.names(it)) && !is_excluded(it);
        let mut chosen: Vec<IpNet> = usable.iter().filter(is_chosen).map(|it| it.network).collect();
        let all = usable.iter().map(|it| format!("{} {}", it.name, it.network)).collect::<Vec<_>>().join(", ");
        let asked: String =
            self.include.iter().chain(&self.exclude).map(|list| format!(" {}={}", list.variable, list.text)).collect();
        ensure!(!chosen.is_empty(), Other, "no interface that is up matches{asked} among: {all}");
        chosen.sort_by_key(|network| (network.addr().is_loopback(), network.addr().is_ipv6()));
        Ok(chosen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(include: Option<&str>, exclude: Option<&str>) -> Result<String> {
        let usable = [("lo", "127.0.0.1/8"), ("eth0", "10.9.0.1/24"), ("eth0", "fd00::1/64"), ("ib0", "10.8.0.1/24")]
            .map(|(name, network)| Interface { name: name.into(), network: network.parse().unwrap(), is_up: true });
        let list = |variable, text: Option<&str>| text.map(|text| List { variable, text: text.into() });
        let networks = Selection { include: list("IN", include), exclude: list("EX", exclude) }.choose(&usable)?;
        Ok(networks.iter().map(|network| network.addr().to_string()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn lists_name_interfaces_subnets_and_addresses() {
        assert_eq!(chosen(None, None).unwrap(), "10.9.0.1 10.8.0.1 fd00::1 127.0.0.1");
        assert_eq!(chosen(Some("eth0, eth1"), None).unwrap(), "10.9.0.1 fd00::1");
        assert_eq!(chosen(Some("10.8.0.0/16,fd00::1"), None).unwrap(), "10.8.0.1 fd00::1");
        assert_eq!(chosen(None, Some("127.0.0.1/8,10.9.0.0/24")).unwrap(), "10.8.0.1");
        let error = chosen(Some("ib0"), Some("ib0")).unwrap_err().to_string();
        assert!(error.starts_with("no interface that is up matches IN=ib0 EX=ib0 among: lo 127.0.0.1/8"), "{error}");
    }
}

//! Which of a host's cards a rank takes.

use super::bindings::FI_BUS_PCI;
use super::provider::{Provider, text};
use crate::sys::cpus;
use crate::sys::topology::Topology;

impl Provider<'_> {
    /// Cards that agree in all this may be on one network.
    fn network(&self) -> (&str, &str, u32, Option<(&str, usize)>) {
        // SAFETY: `fi_getinfo` gives these parts whole or not at all.
        unsafe {
            let link = self.info.nic.as_ref().and_then(|nic| nic.link_attr.as_ref());
            let link = link.map(|link| (text(link.network_type), link.speed));
            (self.name(), text((*self.info.fabric_attr).name), self.info.addr_format, link)
        }
    }

    fn pci_address(&self) -> Option<String> {
        // SAFETY: as above.
        let bus = unsafe { self.info.nic.as_ref()?.bus_attr.as_ref() }.filter(|bus| bus.bus_type == FI_BUS_PCI)?;
        let pci = &bus.attr;
        Some(format!("{:04x}:{:02x}:{:02x}.{:x}", pci.domain_id, pci.bus_id, pci.device_id, pci.function_id))
    }

    fn numa_node(&self) -> Option<usize> {
        let address = self.pci_address()?;
        std::fs::read_to_string(format!("/sys/bus/pci/devices/{address}/numa_node")).ok()?.trim().parse().ok()
    }
}

/// Those that are like the first, each once. It is alone if it is no PCI device, as with TCP's interfaces.
pub fn alike<'a>(first: Provider<'a>, all: impl Iterator<Item = Provider<'a>>) -> Vec<Provider<'a>> {
    let mut cards = vec![first];
    for other in all.filter(|other| first.pci_address().is_some() && other.network() == first.network()) {
        if cards.iter().all(|known| known.card() != other.card()) {
            cards.push(other);
        }
    }
    cards
}

/// The nearest to this rank's CPUs. The ranks of a host take those that are equally near in turn.
pub fn nearest<'a>(cards: &[Provider<'a>], local_rank: usize) -> Provider<'a> {
    if let [only] = cards {
        return *only;
    }
    let (topology, cpus) = (Topology::of_this_host(), cpus::allowed());
    let distance = |card: &Provider<'_>| topology.distance(&cpus, card.numa_node()?);
    let distances: Vec<_> = cards.iter().map(|card| distance(card).unwrap_or(usize::MAX)).collect();
    let least = distances.iter().min();
    let nearest: Vec<_> = cards.iter().zip(&distances).filter(|&(_, distance)| Some(distance) == least).collect();
    *nearest[local_rank % nearest.len()].0
}

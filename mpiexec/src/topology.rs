//! This machine's CPUs, and binding ranks to parts of them, which happens only on request.

use serde::{Deserialize, Serialize};
use starling::sys::{cpus, topology};
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// Counted once, since that reads several of the control group's files.
pub static USABLE_CPUS: LazyLock<usize> = LazyLock::new(cpus::usable);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    Thread,
    Core,
    Numa,
    Socket,
}

impl Part {
    pub const NAMES: [(&str, Part); 5] = [
        ("hwthread", Part::Thread),
        ("core", Part::Core),
        ("numa", Part::Numa),
        ("socket", Part::Socket),
        ("package", Part::Socket),
    ];

    /// The same text for the CPUs that are in the same part.
    fn containing(self, cpu: usize) -> String {
        let part = match self {
            Part::Thread => Some(cpu.to_string()),
            Part::Core => topology::core_of(cpu),
            Part::Numa => topology::numa_node_of(cpu),
            Part::Socket => topology::package_of(cpu),
        };
        part.unwrap_or_default()
    }

    pub fn divide(self, cpus: &[usize]) -> Vec<Vec<usize>> {
        group_by(cpus, &|cpu| self.containing(cpu))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// `None` leaves the ranks free.
    pub to: Option<Part>,
    /// How many such parts each rank gets, if more than one.
    pub width: Option<u32>,
    /// Consecutive ranks go to different ones of these.
    pub across: Option<Part>,
}

impl Binding {
    /// The CPUs for each rank of a host in turn, out of those allowed. Empty if ranks are not bound.
    pub fn masks(self, cpus: &[usize]) -> Vec<Vec<usize>> {
        self.masks_in(cpus, &Part::containing)
    }

    fn masks_in(self, cpus: &[usize], containing: &dyn Fn(Part, usize) -> String) -> Vec<Vec<usize>> {
        let Some(to) = self.to else { return Vec::new() };
        let masks_within = |domain: Vec<usize>| -> Vec<Vec<usize>> {
            let parts = group_by(&domain, &|cpu| containing(to, cpu));
            parts.chunks(self.width.unwrap_or(1) as usize).map(<[_]>::concat).collect()
        };
        let is_larger = |across: &Part| *across as u8 > to as u8;
        let domains =
            group_by(cpus, &|cpu| self.across.filter(is_larger).map(|part| containing(part, cpu)).unwrap_or_default());
        let domains: Vec<_> = domains.into_iter().map(masks_within).collect();
        (0..cpus.len()).flat_map(|turn| domains.iter().filter_map(move |masks| masks.get(turn).cloned())).collect()
    }
}

fn group_by(cpus: &[usize], key: &dyn Fn(usize) -> String) -> Vec<Vec<usize>> {
    let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    cpus.iter().for_each(|&cpu| groups.entry(key(cpu)).or_default().push(cpu));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort();
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets of two cores; CPUs n and n + 4 are one core's threads.
    fn masks(to: Part, width: Option<u32>, across: Option<Part>) -> Vec<Vec<usize>> {
        let containing = |part, cpu: usize| [cpu, cpu % 4, cpu % 4 / 2, cpu % 4 / 2][part as usize].to_string();
        Binding { to: Some(to), width, across }.masks_in(&[0, 1, 2, 3, 4, 5, 6, 7], &containing)
    }

    #[test]
    fn ranks_get_whole_parts_in_the_order_asked_for() {
        assert_eq!(masks(Part::Core, None, None), [[0, 4], [1, 5], [2, 6], [3, 7]]);
        assert_eq!(masks(Part::Core, None, Some(Part::Socket)), [[0, 4], [2, 6], [1, 5], [3, 7]]);
        assert_eq!(masks(Part::Core, Some(2), Some(Part::Core)), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(masks(Part::Socket, None, None), [[0, 1, 4, 5], [2, 3, 6, 7]]);
    }
}

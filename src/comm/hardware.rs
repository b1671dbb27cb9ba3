//! The parts of a host to which a process may be confined, by the names that programs know.

use crate::object::Info;
use crate::sys::{cpus, topology};

/// Programs ask for resources by hwloc's names.
const PROVIDER: &str = "hwloc://";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Machine,
    Package,
    NumaNode,
    Cache(u8),
    Core,
    Thread,
}

impl Resource {
    /// From the largest to the smallest. Later names are other libraries' words for the same thing.
    const NAMES: [(Resource, &[&str]); 8] = [
        (Resource::Machine, &["Machine", "host", "node"]),
        (Resource::Package, &["Package", "socket"]),
        (Resource::NumaNode, &["NUMANode", "numa"]),
        (Resource::Cache(3), &["L3Cache"]),
        (Resource::Cache(2), &["L2Cache"]),
        (Resource::Cache(1), &["L1Cache"]),
        (Resource::Core, &["Core"]),
        (Resource::Thread, &["PU", "hwthread"]),
    ];

    /// Each resource and its URI, from the largest to the smallest.
    pub fn all() -> [(Resource, String); 8] {
        Resource::NAMES.map(|(resource, names)| (resource, format!("{PROVIDER}{}", names[0])))
    }

    pub fn named(name: &str) -> Option<Resource> {
        let name = name.strip_prefix(PROVIDER).unwrap_or(name);
        let matches = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        Resource::NAMES.into_iter().find_map(|(resource, names)| matches(names).then_some(resource))
    }

    /// Tells apart the instances on one host; `None` if this process may run on several, or the host has none.
    pub fn instance(self) -> Option<String> {
        let mut instances = cpus::allowed().into_iter().map(|cpu| self.instance_of(cpu));
        let first = instances.next()??;
        instances.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }

    fn instance_of(self, cpu: usize) -> Option<String> {
        match self {
            Resource::Machine => Some(String::new()),
            Resource::Package => topology::package_of(cpu),
            Resource::NumaNode => topology::numa_node_of(cpu),
            Resource::Cache(level) => topology::cache_of(cpu, level),
            Resource::Core => topology::core_of(cpu),
            Resource::Thread => Some(cpu.to_string()),
        }
    }
}

/// For each resource, whether this process is confined to one instance of it.
pub fn resource_info() -> Info {
    Resource::all().into_iter().map(|(resource, uri)| (uri, resource.instance().is_some())).collect()
}

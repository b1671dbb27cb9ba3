//! The parts of a host to which a process may be confined, by the names that programs know.

use crate::object::Info;
use crate::sys::cpus;
pub use crate::sys::topology::Resource;
use crate::sys::topology::Topology;

/// Programs ask for resources by hwloc's names.
const PROVIDER: &str = "hwloc://";

impl Resource {
    /// Each resource and its URI, from the largest to the smallest.
    pub fn all() -> [(Resource, String); 8] {
        Resource::NAMES.map(|(resource, names)| (resource, format!("{PROVIDER}{}", names[0])))
    }

    pub fn named(name: &str) -> Option<Resource> {
        Resource::from_name(name.strip_prefix(PROVIDER).unwrap_or(name))
    }

    /// Tells apart the instances on one host; `None` if this process may run on several, or the host has none.
    pub fn instance(self) -> Option<String> {
        let topology = Topology::of_this_host();
        let mut instances = cpus::allowed().into_iter().map(|cpu| topology.instance(self, cpu));
        let first = instances.next()??;
        instances.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }
}

/// For each resource, whether this process is confined to one instance of it.
pub fn resource_info() -> Info {
    Resource::all().into_iter().map(|(resource, uri)| (uri, resource.instance().is_some())).collect()
}

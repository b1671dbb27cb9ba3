//! The parts of a host to which a process may be confined, as the kernel describes them.

use crate::object::Info;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use std::fs;
use std::path::{Path, PathBuf};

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
        let allowed = sched_getaffinity(Pid::from_raw(0)).ok()?;
        let cpus = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true));
        let mut instances = cpus.map(|cpu| self.instance_of(cpu));
        let first = instances.next()??;
        instances.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }

    fn instance_of(self, cpu: usize) -> Option<String> {
        let directory = PathBuf::from(format!("/sys/devices/system/cpu/cpu{cpu}"));
        let read = |path: PathBuf| fs::read_to_string(path).ok();
        match self {
            Resource::Machine => Some(String::new()),
            Resource::Package => read(directory.join("topology/physical_package_id")),
            Resource::NumaNode => entries(&directory).find(|name| name.starts_with("node")),
            Resource::Cache(level) => {
                let caches = directory.join("cache");
                let has_level = |cache: &PathBuf| read(cache.join("level")) == Some(format!("{level}\n"));
                read(entries(&caches).map(|name| caches.join(name)).find(has_level)?.join("shared_cpu_list"))
            }
            Resource::Core => read(directory.join("topology/thread_siblings_list")),
            Resource::Thread => Some(cpu.to_string()),
        }
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = String> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
}

/// For each resource, whether this process is confined to one instance of it.
pub fn resource_info() -> Info {
    Resource::all().into_iter().map(|(resource, uri)| (uri, resource.instance().is_some())).collect()
}

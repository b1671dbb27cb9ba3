//! How this host's CPUs are grouped into cores, caches, NUMA nodes and packages, as the kernel describes it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// A kind of part of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Resource {
    Machine,
    Package,
    NumaNode,
    Cache(u8),
    Core,
    Thread,
}

impl Resource {
    /// From the largest to the smallest. The first name is hwloc's, and later ones are other libraries' words for it.
    pub const NAMES: [(Resource, &[&str]); 8] = [
        (Resource::Machine, &["Machine", "host", "node"]),
        (Resource::Package, &["Package", "socket"]),
        (Resource::NumaNode, &["NUMANode", "numa"]),
        (Resource::Cache(3), &["L3Cache"]),
        (Resource::Cache(2), &["L2Cache"]),
        (Resource::Cache(1), &["L1Cache"]),
        (Resource::Core, &["Core"]),
        (Resource::Thread, &["PU", "hwthread"]),
    ];

    pub fn from_name(name: &str) -> Option<Resource> {
        let matches = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        Resource::NAMES.into_iter().find_map(|(resource, names)| matches(names).then_some(resource))
    }
}

/// The socket, NUMA node and last-level cache that a process keeps to. Each is a number from one up, or zero if the
/// process may move between several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location(pub [u16; Location::LEVELS]);

impl Location {
    pub const LEVELS: usize = 3;

    pub fn to_word(self) -> u64 {
        self.0.into_iter().fold(0, |word, number| word << 16 | u64::from(number))
    }

    pub fn from_word(word: u64) -> Location {
        Location([32, 16, 0].map(|shift| (word >> shift) as u16))
    }
}

/// Reads only the files that a question needs, so that a job which asks nothing pays nothing.
pub struct Topology {
    root: PathBuf,
}

impl Topology {
    pub fn of_this_host() -> Topology {
        Topology::at("/sys/devices/system")
    }

    /// `root` holds the folders `cpu` and `node`.
    pub fn at(root: impl Into<PathBuf>) -> Topology {
        Topology { root: root.into() }
    }

    /// A name that is the same for the CPUs of one instance, or `None` if the kernel knows of no such resource.
    /// Packages and NUMA nodes are named by their numbers.
    pub fn instance(&self, resource: Resource, cpu: usize) -> Option<String> {
        let directory = self.root.join(format!("cpu/cpu{cpu}"));
        match resource {
            Resource::Machine => Some(String::new()),
            Resource::Package => read(directory.join("topology/physical_package_id")),
            Resource::NumaNode => entries(&directory).find_map(|name| Some(name.strip_prefix("node")?.into())),
            Resource::Cache(level) => {
                let caches = directory.join("cache");
                let has_level = |cache: &PathBuf| read(cache.join("level")) == Some(level.to_string());
                read(entries(&caches).map(|name| caches.join(name)).find(has_level)?.join("shared_cpu_list"))
            }
            Resource::Core => read(directory.join("topology/thread_siblings_list")),
            Resource::Thread => Some(cpu.to_string()),
        }
    }

    /// The CPUs of each instance, in the order in which `cpus` has them. Where the kernel does not say, each CPU is a
    /// core, and any other resource has them all.
    pub fn divide(&self, resource: Resource, cpus: &[usize]) -> Vec<Vec<usize>> {
        let (mut groups, mut indices) = (Vec::<Vec<usize>>::new(), BTreeMap::new());
        for &cpu in cpus {
            let name = self.instance(resource, cpu).or_else(|| (resource == Resource::Core).then(|| cpu.to_string()));
            let index = *indices.entry(name).or_insert(groups.len());
            groups.resize_with(groups.len().max(index + 1), Vec::new);
            groups[index].push(cpu);
        }
        groups
    }

    /// The same CPUs with those of each instance side by side, which is the order of hwloc's logical numbers.
    pub fn ordered(&self, cpus: &[usize]) -> Vec<usize> {
        let levels = [Resource::Core, Resource::Cache(3), Resource::NumaNode, Resource::Package];
        levels.into_iter().fold(cpus.into(), |cpus, level| self.divide(level, &cpus).concat())
    }

    /// It is a hint, so the first and the last of `cpus` stand for all.
    pub fn locate(&self, cpus: &[usize]) -> Location {
        let number = |resource| {
            let name = self.instance(resource, *cpus.first()?)?;
            (self.instance(resource, *cpus.last()?)? == name).then_some(())?;
            name.split(['-', ',']).next()?.parse::<u16>().ok()?.checked_add(1)
        };
        Location(
            [Resource::Package, Resource::NumaNode, Resource::Cache(3)].map(|resource| number(resource).unwrap_or(0)),
        )
    }

    /// The sum over these CPUs of the kernel's figure for their distance to a NUMA node.
    pub fn distance(&self, cpus: &[usize], node: usize) -> Option<usize> {
        let name = |folder: String| folder.strip_prefix("node")?.parse().ok();
        let mut nodes: Vec<usize> = entries(&self.root.join("node")).filter_map(name).collect();
        nodes.sort_unstable();
        let row = read(self.root.join(format!("node/node{node}/distance")))?;
        let distance = |&cpu: &usize| -> Option<usize> {
            let column = nodes.binary_search(&self.instance(Resource::NumaNode, cpu)?.parse().ok()?).ok()?;
            row.split(' ').nth(column)?.parse().ok()
        };
        cpus.iter().map(distance).sum()
    }

    pub fn has_several_numa_nodes(&self) -> bool {
        read(self.root.join("node/has_cpu")).is_some_and(|list| list.contains([',', '-']))
    }
}

fn read(path: PathBuf) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim_end().into())
}

fn entries(directory: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

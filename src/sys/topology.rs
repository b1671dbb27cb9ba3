//! The parts of this host that a CPU belongs to, as the kernel describes them.
//!
//! Each function gives a text that is the same for the CPUs of one part, or `None` if the kernel knows of no such part.

use std::fs;
use std::path::{Path, PathBuf};

pub fn core_of(cpu: usize) -> Option<String> {
    read(directory(cpu).join("topology/thread_siblings_list"))
}

pub fn package_of(cpu: usize) -> Option<String> {
    read(directory(cpu).join("topology/physical_package_id"))
}

pub fn numa_node_of(cpu: usize) -> Option<String> {
    entries(&directory(cpu)).find(|name| name.starts_with("node"))
}

pub fn cache_of(cpu: usize, level: u8) -> Option<String> {
    let caches = directory(cpu).join("cache");
    let has_level = |cache: &PathBuf| read(cache.join("level")) == Some(format!("{level}\n"));
    read(entries(&caches).map(|name| caches.join(name)).find(has_level)?.join("shared_cpu_list"))
}

fn directory(cpu: usize) -> PathBuf {
    format!("/sys/devices/system/cpu/cpu{cpu}").into()
}

fn read(path: PathBuf) -> Option<String> {
    fs::read_to_string(path).ok()
}

fn entries(directory: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

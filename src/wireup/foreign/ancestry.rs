//! A rank's child inherits the launcher's variables. It is told from a wrapped rank by who its ancestors are.

use crate::sys::proc_stat::ProcStat;
use crate::wireup::protocol::MEMORY_NAME;
use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

/// Whether an ancestor has joined a job, and was started with the same values of these variables.
pub fn is_child_of_rank(variables: &[&str]) -> bool {
    let entries = entries(variables);
    ancestors().any(|pid| has_environment(pid, &entries) && holds_host_memory(pid))
}

/// The launcher's process on this host: the nearest ancestor that was not started with the same values.
pub fn launcher(variables: &[&str]) -> Option<u32> {
    let entries = entries(variables);
    ancestors().find(|&pid| !has_environment(pid, &entries))
}

fn entries(variables: &[&str]) -> Vec<Vec<u8>> {
    let entry = |name: &&str| Some([name.as_bytes(), b"=", env::var_os(name)?.as_bytes()].concat());
    variables.iter().filter_map(entry).collect()
}

fn ancestors() -> impl Iterator<Item = u32> {
    std::iter::successors(Some(std::os::unix::process::parent_id()), |&pid| Some(ProcStat::of(pid)?.parent))
}

fn has_environment(pid: u32, entries: &[Vec<u8>]) -> bool {
    let theirs = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    entries.iter().all(|entry| theirs.split(|&byte| byte == 0).any(|other| other == entry))
}

fn holds_host_memory(pid: u32) -> bool {
    let memory = format!("/memfd:{MEMORY_NAME} (deleted)");
    let mut descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors.any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|file| file.as_os_str() == &*memory))
}

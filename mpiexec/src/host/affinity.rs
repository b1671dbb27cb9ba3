//! Applies a job's binding to the ranks of this host, and tells OpenMP what each may use.

use crate::binding::{Demand, Mask, USABLE_CPUS, lists};
use crate::messages::{Launch, Who};
use anyhow::{Context, Result};
use starling::sys::cpus;
use starling::sys::topology::{Resource, Topology};
use starling::wireup::protocol::App;
use std::collections::BTreeMap;
use std::ffi::OsString;

pub const THREADS_VARIABLE: &str = "OMP_NUM_THREADS";

/// One rank's CPUs.
pub struct Affinity {
    /// `None` leaves it all that we have.
    mask: Option<Mask>,
    /// Where in its mask it starts, apart from the other ranks that have the same.
    pub position: usize,
    /// Whether some ranks of the host outnumber the CPUs that they share.
    pub is_oversubscribed: bool,
    /// The user's value of [`THREADS_VARIABLE`], or else the rank's share of its mask.
    pub threads: OsString,
}

/// For each rank of the launch, when `running` others are here already.
pub fn plan(launch: &Launch, running: usize) -> Result<Vec<Affinity>> {
    let Launch { binding, cpu_sharing, apps, .. } = launch;
    let (first, ranks) = (running + cpu_sharing.earlier, running + cpu_sharing.others + launch.ranks.len());
    let (topology, allowed) = (&Topology::of_this_host(), &cpus::allowed());
    let demand = Demand { topology, allowed, ranks, does_openmp_bind: apps.iter().any(does_openmp_bind) };
    let cycle = binding.masks(&demand)?;
    let mut masks: Vec<_> = cycle.iter().cycle().cloned().map(Some).take(ranks).collect();
    masks.resize(ranks, None);
    for (mask, &(rank, _)) in masks[first..].iter_mut().zip(&launch.ranks) {
        *mask = binding.mask_of(rank, &demand)?.or(mask.take()).filter(|mask| mask != allowed);
    }
    if let Some((policy, nodes)) = &binding.memory {
        cpus::set_memory_policy(*policy, nodes).with_context(|| format!("NUMA nodes {nodes:?}"))?;
    }
    let mut sharers: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    masks
        .iter()
        .enumerate()
        .for_each(|(turn, mask)| sharers.entry(mask.as_ref().unwrap_or(allowed)).or_default().push(turn));
    // Counted from where the scheduler has put us, so that concurrent jobs start on different CPUs.
    let offset = if cpu_sharing.others == 0 { cpus::current_position() + 1 } else { 0 };
    let quota = if *USABLE_CPUS < allowed.len() { *USABLE_CPUS / ranks } else { usize::MAX };
    let is_oversubscribed = ranks > *USABLE_CPUS || sharers.iter().any(|(cpus, turns)| turns.len() > cpus.len());
    let affinity = |(turn, &(_, appnum)): (usize, &(u32, u32))| {
        let cpus = masks[turn].as_ref().unwrap_or(allowed);
        let share = (cpus.len() / sharers[cpus].len()).min(quota).max(1);
        let given = apps[appnum as usize].variable(THREADS_VARIABLE).filter(|value| !value.is_empty());
        Affinity {
            mask: masks[turn].clone(),
            position: offset + sharers[cpus].partition_point(|&other| other < turn),
            is_oversubscribed,
            threads: given.unwrap_or_else(|| share.to_string().into()),
        }
    };
    Ok((first..).zip(&launch.ranks).map(affinity).collect())
}

fn does_openmp_bind(app: &App) -> bool {
    let value = |name| app.variable(name).unwrap_or_default().to_string_lossy().trim().to_ascii_lowercase();
    let intel = value("KMP_AFFINITY");
    ["compact", "scatter", "balanced", "explicit"].iter().any(|kind| intel.contains(kind))
        || value("OMP_PROC_BIND") != "false"
            && ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"].into_iter().any(|name| !value(name).is_empty())
}

impl Affinity {
    /// A new process inherits the mask that we have while it starts.
    pub fn apply_to(&self, start: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(mask) = &self.mask else { return start() };
        let allowed = cpus::allowed();
        cpus::confine_to(mask)?;
        let outcome = start();
        cpus::confine_to(&allowed)?;
        outcome
    }

    pub fn report(&self, who: Who) -> String {
        let (topology, cpus) = (Topology::of_this_host(), self.mask.clone().unwrap_or_else(cpus::allowed));
        let numbers = |resource| {
            let mut numbers: Vec<_> =
                cpus.iter().filter_map(|&cpu| topology.instance(resource, cpu)?.parse().ok()).collect();
            numbers.sort_unstable();
            numbers.dedup();
            if numbers.is_empty() { "0".into() } else { lists::format(&numbers) }
        };
        format!(
            "{who} on {} is {} CPUs {} (socket {}, NUMA node {}), {THREADS_VARIABLE}={}",
            nix::unistd::gethostname().unwrap_or_default().display(),
            if self.mask.is_some() { "bound to" } else { "free on" },
            lists::format(&cpus),
            numbers(Resource::Package),
            numbers(Resource::NumaNode),
            self.threads.display(),
        )
    }
}

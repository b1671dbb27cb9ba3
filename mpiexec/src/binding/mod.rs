//! Which of a host's CPUs each rank gets.

pub mod lists;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use lists::Cores;
use serde::{Deserialize, Serialize};
use starling::sys::cpus::{self, MemoryPolicy};
use starling::sys::topology::{Resource, Topology};
use std::sync::LazyLock;

/// Counted once, since that reads several of the control group's files.
pub static USABLE_CPUS: LazyLock<usize> = LazyLock::new(cpus::usable);

/// How many of these parts this host has for a job, or without a kind how many usable CPUs.
pub fn count(part: Option<Resource>) -> u32 {
    part.map_or_else(|| *USABLE_CPUS, |part| Topology::of_this_host().divide(part, &cpus::allowed()).len()) as u32
}

/// The same on hosts that compete for the same CPUs, as containers do unless each has its own.
pub fn cpus_id() -> std::io::Result<String> {
    Ok(format!("{}/{}", cpus::kernel_id()?, lists::format(&cpus::allowed())))
}

pub type Mask = Vec<usize>;

/// What the flags ask for. It is worked out on each host, since hosts differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub to: Target,
    /// How many instances of the target each rank gets, if more than one.
    pub width: Option<u32>,
    pub map: Option<Map>,
    /// The ranks keep to these.
    pub within: Option<Cores>,
    /// A rank file's, for each rank of the job. They replace all of the above.
    pub by_rank: Vec<Cores>,
    /// Whether that file has the kernel's numbers of CPUs.
    pub is_physical: bool,
    /// Whether lists and widths count hardware threads in place of cores.
    pub counts_threads: bool,
    pub memory: Option<(MemoryPolicy, Vec<usize>)>,
    pub is_reported: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Target {
    #[default]
    Default,
    None,
    Resource(Resource),
    /// For each rank of a host in turn, by the kernel's numbers.
    Cpus(Vec<Mask>),
}

/// Consecutive ranks go to different domains of a host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Map {
    pub across: Resource,
    /// How many instances make a domain.
    pub stride: u32,
    /// So many consecutive ranks go to the same domain.
    pub ranks_each: Option<u32>,
}

impl Map {
    pub const fn across(across: Resource) -> Map {
        Map { across, stride: 1, ranks_each: None }
    }
}

/// A host, and the ranks that compete for it.
pub struct Demand<'a> {
    pub topology: &'a Topology,
    pub allowed: &'a [usize],
    pub ranks: usize,
    /// OpenMP would put the first thread of every rank on the first CPU of its mask.
    pub does_openmp_bind: bool,
}

impl Binding {
    /// For each rank of the host in turn, starting over if there are more. Empty if the ranks are left free.
    pub fn masks(&self, demand: &Demand) -> Result<Vec<Mask>> {
        let &Demand { topology, allowed, ranks, does_openmp_bind } = demand;
        let cpus = || match &self.within {
            Some(cores) => cores.resolve(topology, allowed, self.unit()),
            None => Ok(topology.ordered(allowed)),
        };
        let masks = match &self.to {
            Target::Cpus(masks) => {
                let stray = masks.iter().flatten().find(|cpu| !allowed.contains(cpu));
                ensure!(stray.is_none(), "CPU {} is not among this host's {}", stray.unwrap(), lists::format(allowed));
                masks.clone()
            }
            &Target::Resource(to) => self.instances(topology, &cpus()?, to),
            Target::Default if self.width.is_some() => self.instances(topology, &cpus()?, self.unit()),
            Target::Default if does_openmp_bind || self.map.is_some() && ranks <= allowed.len() => {
                self.shares(topology, &cpus()?, ranks)
            }
            Target::Default if topology.has_several_numa_nodes() => {
                split(topology, &cpus()?, ranks, &[Resource::NumaNode])
            }
            _ if self.within.is_some() => vec![cpus()?],
            _ => Vec::new(),
        };
        Ok(masks.into_iter().map(sorted).collect())
    }

    /// What the rank file gives this rank, if there is one.
    pub fn mask_of(&self, rank: u32, demand: &Demand) -> Result<Option<Mask>> {
        let resolve = if self.is_physical { Cores::resolve_physical } else { Cores::resolve };
        let resolve = |cores| resolve(cores, demand.topology, demand.allowed, self.unit()).map(sorted);
        self.by_rank.get(rank as usize).map(resolve).transpose().with_context(|| format!("rank {rank}"))
    }

    /// How many ranks fit on this host, if a list or a width makes that fewer than its CPUs.
    pub fn local_slots(&self) -> Option<u32> {
        if self.within.is_none() && self.width.is_none() {
            return None;
        }
        let (topology, allowed) = (Topology::of_this_host(), cpus::allowed());
        let cpus = self.within.as_ref().and_then(|cores| cores.resolve(&topology, &allowed, self.unit()).ok());
        let unit = if let Target::Resource(to) = self.to { to } else { self.unit() };
        let instances = topology.divide(unit, &cpus.unwrap_or(allowed)).len();
        Some((instances / self.width.unwrap_or(1) as usize).clamp(1, *USABLE_CPUS) as u32)
    }

    fn unit(&self) -> Resource {
        if self.counts_threads { Resource::Thread } else { Resource::Core }
    }

    fn domains(&self, topology: &Topology, cpus: &[usize]) -> Vec<Mask> {
        let Map { across, stride, .. } = self.map.unwrap_or(Map::across(Resource::Machine));
        topology.divide(across, cpus).chunks(stride as usize).map(<[_]>::concat).collect()
    }

    /// Whole instances of `to`.
    fn instances(&self, topology: &Topology, cpus: &[usize], to: Resource) -> Vec<Mask> {
        let (instances, width) = (topology.divide(to, cpus), self.width.unwrap_or(1) as usize);
        let masks_in = |domain: &[usize]| -> Vec<Mask> {
            let touched = instances.iter().filter(|instance| instance.iter().any(|cpu| domain.contains(cpu)));
            touched.cloned().collect::<Vec<_>>().chunks_exact(width).map(<[_]>::concat).collect()
        };
        let mut domains: Vec<_> = self.domains(topology, cpus).iter().map(|domain| masks_in(domain)).collect();
        domains.retain(|masks| !masks.is_empty());
        if domains.is_empty() {
            // A rank is wider than any domain, or than the host.
            return if width <= instances.len() { masks_in(cpus) } else { vec![cpus.into()] };
        }
        match self.map.and_then(|map| map.ranks_each) {
            Some(each) => domains.iter().flat_map(|masks| masks.iter().cycle().take(each as usize)).cloned().collect(),
            None => interleave(&domains),
        }
    }

    /// Each domain is split among the ranks that it is dealt.
    fn shares(&self, topology: &Topology, cpus: &[usize], ranks: usize) -> Vec<Mask> {
        let domains = self.domains(topology, cpus);
        let share = |domain: &Mask, ranks| {
            split(topology, domain, ranks, &[Resource::NumaNode, Resource::Core, Resource::Thread])
        };
        if let Some(each) = self.map.and_then(|map| map.ranks_each) {
            return domains.iter().flat_map(|domain| share(domain, each as usize)).collect();
        }
        // No domain gets more ranks than CPUs while another has room.
        let slots: Vec<_> = domains.iter().enumerate().map(|(index, domain)| vec![index; domain.len()]).collect();
        let mut counts = vec![0; domains.len()];
        interleave(&slots).into_iter().cycle().take(ranks).for_each(|index| counts[index] += 1);
        interleave(&domains.iter().zip(counts).map(|(domain, count)| share(domain, count)).collect::<Vec<_>>())
    }
}

/// A mask for each rank. Ranks get whole instances of the first level that has enough, and share those of the last.
fn split(topology: &Topology, cpus: &[usize], ranks: usize, levels: &[Resource]) -> Vec<Mask> {
    let Some((&level, lower)) = levels.split_first() else { return vec![cpus.into(); ranks] };
    let groups = topology.divide(level, cpus);
    if ranks <= groups.len() {
        let bound = |rank: usize| rank * groups.len() / ranks;
        return (0..ranks).map(|rank| groups[bound(rank)..bound(rank + 1)].concat()).collect();
    }
    // Ranks in proportion to CPUs, rounded so that they add up.
    let ranks_in = |groups: &[Mask]| (groups.iter().map(Vec::len).sum::<usize>() * ranks).div_ceil(cpus.len());
    let share = |index: usize| ranks_in(&groups[..=index]) - ranks_in(&groups[..index]);
    (0..groups.len()).flat_map(|index| split(topology, &groups[index], share(index), lower)).collect()
}

/// The first of each list, then the second of each, and so on.
fn interleave<T: Clone>(lists: &[Vec<T>]) -> Vec<T> {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    (0..longest).flat_map(|turn| lists.iter().filter_map(move |list| list.get(turn).cloned())).collect()
}

fn sorted(mut mask: Mask) -> Mask {
    mask.sort_unstable();
    mask.dedup();
    mask
}

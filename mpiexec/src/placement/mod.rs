//! Which rank runs on which host.

pub mod hosts;
mod slurm;

use crate::topology::USABLE_CPUS;
use anyhow::{Result, ensure};
use hosts::Entry;
use starling::wireup::protocol::App;
use std::collections::{BTreeMap, BTreeSet};

/// Past this, a count is more likely a slip than a job.
const MOST_RANKS: u64 = 1 << 16;

pub const THIS_HOST: &str = "localhost";

#[derive(Debug, Default)]
pub struct Mapping {
    /// For the programs that name no hosts of their own.
    pub hosts: Option<Vec<Entry>>,
    /// Replaces each host's slots.
    pub ranks_per_host: Option<u32>,
    /// Deals ranks out one to a host, instead of filling each host in turn.
    pub by_host: bool,
}

pub struct Placer {
    mapping: Mapping,
    pub is_in_slurm: bool,
    /// How many ranks each list of hosts has been given, so that the next program or spawned job carries on from there.
    dealt: BTreeMap<Option<String>, usize>,
}

pub struct Placement {
    /// For each rank, its host and the number of its app.
    pub ranks: Vec<(String, u32)>,
    pub slots: u32,
}

impl Placer {
    pub fn new(mut mapping: Mapping) -> Result<Placer> {
        let allocation = slurm::allocation()?;
        let is_in_slurm = allocation.is_some();
        mapping.hosts = mapping.hosts.or(allocation);
        Ok(Placer { mapping, is_in_slurm, dealt: BTreeMap::new() })
    }

    pub fn place(&mut self, apps: &[App]) -> Result<Placement> {
        let mut placement = Placement { ranks: Vec::new(), slots: 0 };
        for (appnum, app) in (0..).zip(apps) {
            let hosts = self.hosts_for(app)?;
            let slots = hosts.iter().fold(0u32, |sum, (_, slots)| sum.saturating_add(*slots));
            let count = app.ranks.unwrap_or(slots);
            let total = placement.ranks.len() as u64 + u64::from(count);
            ensure!(total <= MOST_RANKS, "a job has at most {MOST_RANKS} ranks, not {total}");
            let dealt = self.dealt.entry(app.hosts.clone()).or_default();
            let turns = turns(&hosts, self.mapping.by_host).skip(*dealt).take(count as usize);
            placement.ranks.extend(turns.map(|name| (name.into(), appnum)));
            placement.slots = placement.slots.max(slots);
            *dealt += count as usize;
        }
        ensure!(!placement.ranks.is_empty(), "the job has no ranks");
        Ok(placement)
    }

    pub fn shared_hosts(&self) -> impl Iterator<Item = &str> {
        self.mapping.hosts.iter().flatten().map(|entry| entry.name.as_str())
    }

    fn hosts_for(&self, app: &App) -> Result<Vec<(String, u32)>> {
        let shared = self.mapping.hosts.as_deref().unwrap_or_default();
        let mut entries = app.hosts.as_deref().map_or(Ok(shared.to_vec()), hosts::parse_list)?;
        if entries.is_empty() {
            entries.push(Entry { name: THIS_HOST.into(), slots: Some(*USABLE_CPUS as u32) });
        }
        if let Some(ranks) = self.mapping.ranks_per_host {
            let mut seen = BTreeSet::new();
            let names = entries.into_iter().map(|entry| entry.name).filter(|name| seen.insert(name.clone()));
            return Ok(names.map(|name| (name, ranks)).collect());
        }
        let listed =
            |name: &str| app.hosts.as_ref().and_then(|_| shared.iter().find(|entry| entry.name == name)?.slots);
        Ok(entries
            .iter()
            .map(|entry| (entry.name.clone(), entry.slots.or_else(|| listed(&entry.name)).unwrap_or(1)))
            .collect())
    }
}

/// Every slot's host, and then the same again for ranks beyond the slots.
fn turns(hosts: &[(String, u32)], by_host: bool) -> Box<dyn Iterator<Item = &str> + '_> {
    if by_host {
        let most = hosts.iter().map(|&(_, slots)| slots).max().unwrap_or(0);
        let with_slot = |slot| hosts.iter().filter(move |&&(_, slots)| slot < slots).map(|(name, _)| name.as_str());
        Box::new((0..most).flat_map(with_slot).cycle())
    } else {
        Box::new(hosts.iter().flat_map(|(name, slots)| std::iter::repeat_n(name.as_str(), *slots as usize)).cycle())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each app is a count and its own hosts. Gives a letter for each rank.
    fn placed(mapping: Mapping, apps: &[(Option<u32>, Option<&str>)]) -> String {
        let apps: Vec<App> =
            apps.iter().map(|&(ranks, hosts)| App { ranks, hosts: hosts.map(Into::into), ..App::default() }).collect();
        let mut placer = Placer { mapping, is_in_slurm: false, dealt: BTreeMap::new() };
        placer.place(&apps).unwrap().ranks.into_iter().map(|(host, _)| host).collect()
    }

    fn on(list: &str) -> Mapping {
        Mapping { hosts: Some(hosts::parse_list(list).unwrap()), ..Mapping::default() }
    }

    #[test]
    fn slots_fill_in_order_and_then_again() {
        assert_eq!(placed(on("a:2,b"), &[(None, None)]), "aab");
        assert_eq!(placed(on("a:2,b"), &[(Some(1), None), (Some(4), None)]), "aabaa");
        assert_eq!(placed(Mapping { by_host: true, ..on("a:3,b:2") }, &[(Some(7), None)]), "ababaab");
        assert_eq!(placed(Mapping { ranks_per_host: Some(2), ..on("a:9,b,a") }, &[(None, None)]), "aabb");
    }

    #[test]
    fn a_program_may_have_its_own_hosts() {
        assert_eq!(placed(on("a:2,b:3"), &[(None, Some("b")), (Some(2), None)]), "bbbaa");
        assert_eq!(placed(Mapping::default(), &[(Some(1), Some("a,b")), (None, Some("c:2"))]), "acc");
    }
}

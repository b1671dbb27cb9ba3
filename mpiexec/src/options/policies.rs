//! The values of the flags that map and bind ranks, in Open MPI's, Hydra's and Intel MPI's grammars.

use super::parsed::Options;
use crate::binding::lists;
use crate::binding::{Map, Target};
use crate::placement::policy::{Policy, resource};
use crate::placement::{Order, hosts, rank_file};
use crate::values::{count, one_of};
use anyhow::{Result, bail};
use starling::sys::cpus::{self, MemoryPolicy};
use starling::sys::topology::Resource;

/// `PART`, then Hydra's `:WIDTH` or Open MPI's modifiers.
pub fn bind_to(options: &mut Options, policy: &str) -> Result<()> {
    let (policy, binding) = (policy.to_ascii_lowercase(), &mut options.binding);
    if let Some(list) = policy.strip_prefix("user:") {
        let masks = list.split(',').map(|mask| lists::parse(&mask.replace('+', ",")));
        binding.to = Target::Cpus(masks.collect::<Result<_>>()?);
        return Ok(());
    }
    let mut words = policy.split([':', ',']);
    binding.to = match words.next().unwrap_or_default() {
        "none" => Target::None,
        "rr" => Target::Cpus(cpus::allowed().into_iter().map(|cpu| vec![cpu]).collect()),
        "cpu-list" | "cpulist" => Target::Default,
        word => Target::Resource(resource(word, "none")?),
    };
    for word in words {
        match (word, count(word)) {
            (_, Ok(width)) => binding.width = Some(width),
            ("ordered", _) => binding.width = Some(1),
            ("report", _) => binding.is_reported = true,
            _ => one_of(word, &[("overload-allowed", ()), ("overload", ()), ("if-supported", ())])?,
        }
    }
    Ok(())
}

pub fn map_by(Options { mapping, binding, .. }: &mut Options, policy: &str) -> Result<()> {
    let policy = Policy::parse(policy)?;
    mapping.map_by = policy.order.unwrap_or(mapping.map_by);
    mapping.quota = policy.quota.or(mapping.quota);
    mapping.avoids_this_host |= policy.avoids_this_host;
    mapping.keeps_to_slots |= policy.keeps_to_slots;
    match policy.file {
        Some(file) if policy.order == Some(Order::Line) => mapping.sequence = hosts::read_file(&file)?,
        Some(file) => mapping.rank_file = rank_file::read(&file)?,
        None => {}
    }
    binding.map = policy.map.or(binding.map);
    binding.width = policy.width.or(binding.width);
    binding.within = policy.within.or(binding.within.take());
    binding.counts_threads |= policy.counts_threads;
    Ok(())
}

/// Intel MPI's `NAME=VALUE;...`
pub fn intel_binding(options: &mut Options, text: &str) -> Result<()> {
    for item in text.to_ascii_lowercase().split(';').map(str::trim).filter(|item| !item.is_empty()) {
        match item.split_once('=').unwrap_or(("pin", item)) {
            ("pin", "disable" | "no" | "off" | "0" | "none") => return bind_to(options, "none"),
            ("pin", "enable" | "yes" | "on" | "1") | ("domain", "auto" | "omp") | ("map" | "order", "compact") => {
                options.binding.map.get_or_insert(Map::across(Resource::Machine));
            }
            ("map" | "order", "scatter" | "spread") => options.binding.map = Some(Map::across(Resource::Package)),
            ("cell", unit) => options.binding.counts_threads = one_of(unit, &[("unit", true), ("core", false)])?,
            ("map", list) => {
                options.binding.to = Target::Cpus(lists::parse(list)?.into_iter().map(|cpu| vec![cpu]).collect())
            }
            ("domain", size) if count(size).is_ok() => bind_to(options, &format!("hwthread:{size}"))?,
            ("domain", part) => match part.strip_prefix("cache") {
                Some(level) => bind_to(options, &format!("l{}cache", if level.is_empty() { "3" } else { level }))?,
                None => bind_to(options, part)?,
            },
            _ => bail!("{item:?} is not supported"),
        }
    }
    Ok(())
}

/// Hydra's `bind:NODES` or `interleave:NODES`.
pub fn bind_memory(options: &mut Options, policy: &str) -> Result<()> {
    let (name, nodes) = policy.split_once(':').unwrap_or((policy, ""));
    let (bind, interleave) = (Some(MemoryPolicy::Bind), Some(MemoryPolicy::Interleave));
    let policy = one_of(name, &[("none", None), ("firsttouch", None), ("bind", bind), ("interleave", interleave)])?;
    options.binding.memory = policy.map(|policy| lists::parse(nodes).map(|nodes| (policy, nodes))).transpose()?;
    Ok(())
}

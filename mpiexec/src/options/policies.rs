//! The values of the flags that map and bind ranks, in Open MPI's, Hydra's and Intel MPI's grammars.

use super::parsed::Options;
use super::values::{count, one_of};
use crate::binding::lists::{self, Cores};
use crate::binding::{Map, Target};
use crate::placement::{Order, rank_file};
use anyhow::{Context, Result, bail};
use starling::sys::cpus::{self, MemoryPolicy};
use starling::sys::topology::{Resource, Topology};

/// `others` are the other words that would do.
fn resource(word: &str, others: &str) -> Result<Resource> {
    // Hydra also names data, instruction and unified caches.
    let name = word.replace("dcache", "cache").replace("icache", "cache").replace("ucache", "cache");
    let name = if ["slot", "board"].contains(&word) { "machine" } else { &name };
    Resource::from_name(name).with_context(|| {
        format!("{word:?} is not one of {others}, hwthread, core, l1cache, l2cache, l3cache, numa, socket")
    })
}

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

/// `PLACE` or `ppr:N:PLACE`, then Hydra's `:STRIDE` or modifiers such as `:PE=N`.
pub fn map_by(options: &mut Options, policy: &str) -> Result<()> {
    let mut fields = policy.split(':').peekable();
    let is_pattern = fields.next_if(|field| field.eq_ignore_ascii_case("ppr")).is_some();
    let ranks_each = is_pattern.then(|| count(fields.next().unwrap_or_default())).transpose()?;
    // Commas part modifiers too, but not the items of a value.
    let is_list = |field: &str| field.to_ascii_lowercase().starts_with("pe-list=");
    let mut words = fields.flat_map(|field| field.splitn(if is_list(field) { 1 } else { usize::MAX }, ',')).peekable();
    let place = words.next_if(|word| !word.contains('=')).unwrap_or_default().to_ascii_lowercase();
    if !["", "rankfile"].contains(&&*place) {
        let across = resource(&place, "slot, node, ppr, rankfile")?;
        options.mapping.map_by = if place == "node" && !is_pattern { Order::Host } else { Order::Slot };
        options.binding.map = Some(Map { ranks_each, ..Map::across(across) });
        if let Some(ranks) = ranks_each {
            // The other hosts are taken to be built like this one.
            let places = Topology::of_this_host().divide(across, &cpus::allowed()).len() as u32;
            options.mapping.ranks_per_host = Some(ranks.saturating_mul(places));
        }
    }
    words.try_for_each(|word| modify_map(options, word))
}

fn modify_map(Options { mapping, binding, .. }: &mut Options, word: &str) -> Result<()> {
    let (name, value) = word.split_once('=').unwrap_or((word, ""));
    match (&*name.to_ascii_lowercase(), &mut binding.map) {
        ("pe", _) => binding.width = Some(count(value)?),
        ("pe-list", _) => binding.within = Some(Cores::parse(value)?),
        ("ordered", _) => binding.width = Some(1),
        ("file", _) => mapping.rank_file = rank_file::read(value.as_ref())?,
        ("hwtcpus", _) => binding.counts_threads = true,
        ("nolocal", _) => mapping.avoids_this_host = true,
        ("nooversubscribe", _) => mapping.keeps_to_slots = true,
        ("oversubscribe" | "span" | "corecpus" | "inherit", _) => {}
        (_, Some(map)) if count(word).is_ok() => map.stride = count(word)?,
        _ => bail!("the modifier {word:?} is not supported"),
    }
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

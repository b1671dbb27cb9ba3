//! A mapping policy, as `--map-by` and the spawn hint `map_by` give it.

use super::{Order, Quota};
use crate::binding::Map;
use crate::binding::lists::Cores;
use crate::values::count;
use anyhow::{Context, Result, bail};
use starling::sys::topology::Resource;
use std::path::PathBuf;

/// What is `None` or false leaves an earlier choice as it is.
#[derive(Default)]
pub struct Policy {
    pub order: Option<Order>,
    pub quota: Option<Quota>,
    /// A hostfile for [`Order::Line`], and otherwise a rank file.
    pub file: Option<PathBuf>,
    pub avoids_this_host: bool,
    pub keeps_to_slots: bool,
    pub map: Option<Map>,
    pub width: Option<u32>,
    pub within: Option<Cores>,
    pub counts_threads: bool,
}

impl Policy {
    /// `PLACE` or `ppr:N:PLACE`, then Hydra's `:STRIDE` or modifiers such as `:PE=N`.
    pub fn parse(text: &str) -> Result<Policy> {
        let mut fields = text.trim().split(':').peekable();
        let is_pattern = fields.next_if(|field| field.eq_ignore_ascii_case("ppr")).is_some();
        let ranks_each = is_pattern.then(|| count(fields.next().unwrap_or_default())).transpose()?;
        // Commas part modifiers too, but not the items of a value.
        let is_list = |field: &str| field.to_ascii_lowercase().starts_with("pe-list=");
        let mut words =
            fields.flat_map(|field| field.splitn(if is_list(field) { 1 } else { usize::MAX }, ',')).peekable();
        let mut policy = Policy::default();
        match &*words.next_if(|word| !word.contains('=')).unwrap_or_default().to_ascii_lowercase() {
            "" | "rankfile" if !is_pattern => {}
            "seq" | "sequential" if !is_pattern => policy.order = Some(Order::Line),
            place => {
                let across = resource(place, "slot, node, seq, ppr, rankfile")?;
                policy.order = Some(if place == "node" && !is_pattern { Order::Host } else { Order::Slot });
                policy.map = Some(Map { ranks_each, ..Map::across(across) });
                policy.quota = ranks_each.map(|ranks| Quota { ranks, per: across });
            }
        }
        words.try_for_each(|word| policy.modify(word))?;
        Ok(policy)
    }

    fn modify(&mut self, word: &str) -> Result<()> {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        match (&*name.to_ascii_lowercase(), &mut self.map) {
            ("pe", _) => self.width = Some(count(value)?),
            ("pe-list", _) => self.within = Some(Cores::parse(value)?),
            ("ordered", _) => self.width = Some(1),
            ("file", _) => self.file = Some(value.into()),
            ("hwtcpus", _) => self.counts_threads = true,
            ("nolocal", _) => self.avoids_this_host = true,
            ("nooversubscribe", _) => self.keeps_to_slots = true,
            ("oversubscribe" | "span" | "corecpus" | "inherit", _) => {}
            (_, Some(map)) if count(word).is_ok() => map.stride = count(word)?,
            _ => bail!("the modifier {word:?} is not supported"),
        }
        Ok(())
    }
}

/// `others` are the other words that would do.
pub fn resource(word: &str, others: &str) -> Result<Resource> {
    // Hydra also names data, instruction and unified caches.
    let name = word.replace("dcache", "cache").replace("icache", "cache").replace("ucache", "cache");
    let name = if ["slot", "board"].contains(&word) { "machine" } else { &name };
    Resource::from_name(name).with_context(|| {
        format!("{word:?} is not one of {others}, hwthread, core, l1cache, l2cache, l3cache, numa, socket")
    })
}

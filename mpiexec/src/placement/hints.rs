//! Where one program of a job runs: the launcher's mapping, changed by that program's flags or spawn hints.

use super::hosts::{self, Entry, parse_slots};
use super::{Mapping, Order};
use anyhow::{Context, Result, bail};
use starling::wireup::protocol::{Hint, HintKind};

/// What a program asks for.
pub struct Wishes {
    /// A subset of the hosts, or others.
    pub list: Vec<Entry>,
    pub file: Vec<Entry>,
    /// Hosts that also serve later spawns.
    pub added: Vec<Entry>,
    pub ranks_per_host: Option<u32>,
    pub map_by: Order,
    pub rank_by: Option<Order>,
}

impl Wishes {
    pub fn new(mapping: &Mapping, hints: &[Hint]) -> Result<Wishes> {
        let Mapping { ranks_per_host, map_by, rank_by, .. } = *mapping;
        let mut wishes =
            Wishes { list: Vec::new(), file: Vec::new(), added: Vec::new(), ranks_per_host, map_by, rank_by };
        for hint in hints {
            wishes.take(hint).with_context(|| hint.key.clone())?;
        }
        Ok(wishes)
    }

    fn take(&mut self, Hint { kind, value, .. }: &Hint) -> Result<()> {
        let text = value.to_string_lossy();
        let word = text.trim().to_ascii_lowercase();
        match kind {
            HintKind::Hosts => self.list.extend(hosts::parse_list(&text)?),
            HintKind::Hostfile => self.file.extend(hosts::read_file(value.as_ref())?),
            HintKind::AddedHosts => self.added.extend(hosts::parse_list(&text)?),
            HintKind::AddedHostfile => self.added.extend(hosts::read_file(value.as_ref())?),
            HintKind::RanksPerHost => self.ranks_per_host = Some(parse_slots(&word)?),
            HintKind::OnePerHost if ["false", "no", "0"].contains(&&*word) => {}
            HintKind::OnePerHost => self.ranks_per_host = Some(1),
            HintKind::Pattern => self.take_pattern(&word)?,
            HintKind::Policy => match word.strip_prefix("ppr:") {
                Some(pattern) => self.take_pattern(pattern)?,
                None => self.map_by = Order::parse(&word)?,
            },
            HintKind::Order => self.rank_by = Some(Order::parse(&word)?),
            HintKind::Unsupported => bail!("this hint is not supported; name the hosts with host or hostfile"),
        }
        Ok(())
    }

    fn take_pattern(&mut self, pattern: &str) -> Result<()> {
        let [ranks, "node", ..] = pattern.split(':').collect::<Vec<_>>()[..] else {
            bail!("{pattern:?} is not N:node")
        };
        (self.ranks_per_host, self.map_by) = (Some(parse_slots(ranks)?), Order::Slot);
        Ok(())
    }
}

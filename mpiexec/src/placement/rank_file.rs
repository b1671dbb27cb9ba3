//! Open MPI's rank files: a line `rank N=HOST slot=CORES` for each rank.

use super::hosts::{Entry, checked_name};
use crate::binding::lists::Cores;
use crate::text_file;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Debug, PartialEq)]
pub struct Line {
    host: Host,
    pub cores: Cores,
}

#[derive(Debug, PartialEq)]
enum Host {
    Named(String),
    /// `+nINDEX`, among the job's hosts.
    Relative(usize),
}

impl Line {
    pub fn host(&self, hosts: &[Entry]) -> Result<String> {
        match &self.host {
            Host::Named(name) => Ok(name.clone()),
            Host::Relative(index) => {
                let absent = || format!("the rank file has +n{index}, but the last host is +n{}", hosts.len() - 1);
                Ok(hosts.get(*index).with_context(absent)?.name.clone())
            }
        }
    }
}

/// In the order of the ranks.
pub fn read(path: &Path) -> Result<Vec<Line>> {
    text_file::read(path).and_then(|text| parse(&text)).with_context(|| path.display().to_string())
}

fn parse(text: &str) -> Result<Vec<Line>> {
    let mut lines = BTreeMap::new();
    for (number, line) in (1..).zip(text.lines()) {
        if let Some((rank, line)) = parse_line(line).with_context(|| format!("line {number}"))? {
            ensure!(lines.insert(rank, line).is_none(), "line {number}: rank {rank} has a line already");
        }
    }
    match (0..lines.len().max(1)).find(|rank| !lines.contains_key(rank)) {
        Some(rank) => bail!("there is no line for rank {rank}"),
        None => Ok(lines.into_values().collect()),
    }
}

fn parse_line(line: &str) -> Result<Option<(usize, Line)>> {
    let line = line.split('#').next().unwrap_or_default().trim();
    let spaced = line.replace('=', " = ");
    let is = |word: &str, keyword| word.trim_end_matches(['s', 'S']).eq_ignore_ascii_case(keyword);
    let (rank, host, cores) = match spaced.split_whitespace().collect::<Vec<_>>()[..] {
        [] => return Ok(None),
        [first, rank, "=", host] if is(first, "rank") => (rank, host, "*".into()),
        [first, rank, "=", host, slot, "=", ref cores @ ..] if is(first, "rank") && is(slot, "slot") => {
            (rank, host, cores.join(" "))
        }
        _ => bail!("{line:?} is not understood; write rank N=HOST slot=CORES"),
    };
    let host = match host.strip_prefix("+n").and_then(|index| index.parse().ok()) {
        Some(index) => Host::Relative(index),
        None => Host::Named(checked_name(host)?),
    };
    let rank = rank.parse().ok().with_context(|| format!("{rank:?} is not a rank"))?;
    Ok(Some((rank, Line { host, cores: Cores::parse(&cores)? })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_read_as_people_type_them() {
        let clean = parse("rank 0=a slot=1:0,1\nrank 1=+n2 slot=3-4\n").unwrap();
        assert_eq!((&clean[0].host, &clean[1].host), (&Host::Named("a".into()), &Host::Relative(2)));
        let untidy = "# map\r\n\r\n\tRank 1 = +n2\tslots = 3 - 4 # far\r\nrank\u{a0}0=a\u{a0}slot=1:0, 1 ";
        assert_eq!(parse(untidy).unwrap(), clean);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, message) in [
            ("# none", "there is no line for rank 0"),
            ("rank 0=a\nrank 2=a", "there is no line for rank 1"),
            ("rank 0=a\nrank 0=b", "line 2: rank 0 has a line already"),
            ("a slots=2", "line 1: \"a slots=2\" is not understood"),
            ("rank 0=-oX slot=0", "line 1: \"-oX\" is not a host's name"),
            ("rank 0=a slot=0-99999999999", "line 1: \"0-99999999999\" is not a number below"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.starts_with(message), "{error}");
        }
    }
}

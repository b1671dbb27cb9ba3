//! The hosts that a batch system or a site has put in the environment.

use super::hosts::{self, Entry, checked_name, parse_slots};
use super::slurm;
use crate::text_file;
use anyhow::{Context, Result, ensure};
use starling::wireup::hosts::VARIABLES;
use std::env;
use std::ffi::OsStr;
use std::path::Path;

/// The hosts of the first of [`VARIABLES`] that names any. That is the order of the stock launchers: Hydra's file
/// replaces an allocation, and Open MPI's defaults serve only without one. Defaults from flags replace all variables
/// but an allocation's.
pub fn hosts(default_file: Option<&OsStr>, default_list: Option<&OsStr>) -> Result<Option<Vec<Entry>>> {
    for name in VARIABLES {
        let value = match name {
            _ if default_file.or(default_list).is_none() => env::var_os(name),
            _ if name.ends_with("_default_hostfile") => default_file.map(Into::into),
            _ if name.ends_with("_default_dash_host") => default_list.map(Into::into),
            _ => env::var_os(name).filter(|_| !name.contains("HYDRA")),
        };
        let Some(value) = value.filter(|value| !value.is_empty()) else { continue };
        let entries = read(name, &value).context(name)?;
        if !entries.is_empty() {
            return Ok(Some(entries));
        }
    }
    Ok(None)
}

fn read(name: &str, value: &OsStr) -> Result<Vec<Entry>> {
    let (text, path) = (value.to_string_lossy(), Path::new(value));
    match name {
        "SLURM_JOB_NODELIST" | "SLURM_NODELIST" => slurm::allocation(&text),
        "LSB_MCPU_HOSTS" => parse_lsf(&text),
        "PE_HOSTFILE" => text_file::read(path).and_then(|text| parse_grid_engine(&text)).context(text.into_owned()),
        _ if name.contains("_default_") && text == "none" => Ok(Vec::new()),
        _ if name.ends_with("_default_dash_host") => hosts::parse_list(&text),
        // Open MPI installs one that has only comments.
        _ if name.ends_with("_default_hostfile") => hosts::read_file_or_none(path),
        _ => hosts::read_file(path),
    }
}

/// `a 4 b 4`
fn parse_lsf(text: &str) -> Result<Vec<Entry>> {
    let words: Vec<_> = text.split_whitespace().collect();
    words.chunks(2).map(name_and_slots).collect::<Result<_>>().map(hosts::merge)
}

/// A line for each queue of each host: name, slots, queue and binding.
fn parse_grid_engine(text: &str) -> Result<Vec<Entry>> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty() && !line.trim().starts_with('#'));
    let entry = |(number, line): (u32, &str)| {
        name_and_slots(&line.split_whitespace().collect::<Vec<_>>()).with_context(|| format!("line {number}"))
    };
    let entries: Vec<_> = lines.map(entry).collect::<Result<_>>()?;
    ensure!(!entries.is_empty(), "it names no host");
    Ok(hosts::merge(entries))
}

fn name_and_slots(words: &[&str]) -> Result<Entry> {
    let slots = words.get(1).with_context(|| format!("{:?} has no number of slots", words[0]))?;
    Ok(Entry::new(checked_name(words[0])?, Some(parse_slots(slots)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_names_are_one_host() {
        let expected = [Entry::new("a", Some(5)), Entry::new("b", Some(2))];
        assert_eq!(parse_lsf(" a 4 b 2\ta 1 ").unwrap(), expected);
        assert_eq!(
            parse_grid_engine("a 4 all.q@a UNDEFINED\n\nb\t2 all.q@b <NULL>\na 1 x.q@a 0,1:0,2").unwrap(),
            expected
        );
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(parse_lsf("a 4 b").unwrap_err().to_string(), "\"b\" has no number of slots");
        let error = format!("{:#}", parse_grid_engine("a 1\nb all.q").unwrap_err());
        assert!(error.starts_with("line 2: \"all.q\" is not a number of slots"), "{error}");
    }
}

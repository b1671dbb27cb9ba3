//! The values of Open MPI's flags that take lists of directives.

use super::parsed::{Format, Options};
use crate::values::{one_of, seconds};
use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// The names in lower case, each with its value.
fn split(text: &OsStr) -> impl Iterator<Item = (String, &OsStr)> {
    text.as_bytes().split(|byte| b",:".contains(byte)).filter(|item| !item.is_empty()).map(|item| {
        let item = OsStr::from_bytes(item);
        let (name, value) = crate::values::split_assignment(item).unwrap_or((item, "".as_ref()));
        (name.to_string_lossy().to_ascii_lowercase(), value)
    })
}

/// A pattern in which `name` stands for itself.
fn pattern(name: &OsStr, ending: &str) -> Option<OsString> {
    let escaped = name.as_bytes().split(|&byte| byte == b'%').collect::<Vec<_>>().join(&b"%%"[..]);
    Some(OsString::from_vec([&escaped, ending.as_bytes()].concat()))
}

/// `DIRECTORY[:nocopy,nojobid]`
pub fn output_directory(format: &mut Format, value: &OsStr) -> Result<()> {
    let mut parts = value.as_bytes().splitn(2, |&byte| byte == b':').map(OsStr::from_bytes);
    let (directory, mut ending) = (parts.next().unwrap_or_default(), "/%j/rank.%R/%s");
    for (name, _) in parts.flat_map(split) {
        match one_of(name, &[("nocopy", true), ("nojobid", false)])? {
            true => format.is_only_in_files = true,
            false => ending = "/rank.%R/%s",
        }
    }
    format.files = [ending; 2].map(|ending| pattern(directory, ending));
    Ok(())
}

pub fn output(format: &mut Format, text: &OsStr) -> Result<()> {
    for (name, value) in split(text) {
        match &*name {
            "tag" | "tag-detailed" | "tag-fullname" => format.prefix = Some(Format::TAG.into()),
            "rank" => format.prefix = Some("[%r]<%s>:".into()),
            "timestamp" => format.has_timestamps = true,
            "merge" | "merge-stderr-to-stdout" => format.is_merged = true,
            "dir" | "directory" if !value.is_empty() => output_directory(format, value)?,
            "file" if !value.is_empty() => format.files = [".%j.%R.out", ".%j.%R.err"].map(|end| pattern(value, end)),
            "copy" | "nocopy" => format.is_only_in_files = name == "nocopy",
            "raw" => format.is_raw = true,
            _ => bail!("{name:?} is not supported; use tag, rank, timestamp, merge, dir=DIR, file=NAME, nocopy or raw"),
        }
    }
    Ok(())
}

pub fn display(options: &mut Options, text: &OsStr) -> Result<()> {
    for (name, _) in split(text) {
        match &*name {
            "map" | "map-devel" | "bind" | "bindings" => options.binding.is_reported = true,
            _ => options.ignored.push(format!("--display {name}")),
        }
    }
    Ok(())
}

pub fn runtime_options(options: &mut Options, text: &OsStr) -> Result<()> {
    for (name, value) in split(text) {
        match &*name {
            "timeout" => options.timeout = seconds(value)?,
            "show-progress"
            | "report-state-on-timeout"
            | "get-stack-traces"
            | "output-proctable"
            | "aggregate-help"
            | "fwd-environment"
            | "report-child-jobs-separately"
            | "spawn-timeout" => options.ignored.push(format!("--runtime-options {name}")),
            "error-nonzero-status" if ["", "1", "true"].iter().any(|yes| value.eq_ignore_ascii_case(yes)) => {}
            _ => bail!("{name:?} is not supported"),
        }
    }
    Ok(())
}

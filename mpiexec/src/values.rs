//! The kinds of value that flags take.

use anyhow::{Context, Result, anyhow, ensure};
use starling::settings::suggestion;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

pub fn set<T>(place: &mut T, value: impl Into<T>) -> Result<()> {
    *place = value.into();
    Ok(())
}

/// Split as a shell would.
pub fn words(value: &OsStr) -> Result<Vec<String>> {
    shlex::split(&value.to_string_lossy()).with_context(|| format!("a quotation is not closed in {value:?}"))
}

pub fn count(value: impl AsRef<OsStr>) -> Result<u32> {
    let count = value.as_ref().to_string_lossy().trim().parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| anyhow!("{:?} is not a whole number from 1 up", value.as_ref()))
}

/// Zero or less means no limit.
pub fn seconds(value: &OsStr) -> Result<Option<Duration>> {
    let seconds: i32 =
        value.to_string_lossy().trim().parse().map_err(|_| anyhow!("{value:?} is not a whole number"))?;
    Ok((seconds > 0).then(|| Duration::from_secs(seconds as u64)))
}

pub fn one_of<T: Copy>(value: impl AsRef<OsStr>, choices: &[(&str, T)]) -> Result<T> {
    let word = value.as_ref().to_string_lossy();
    let names = || choices.iter().map(|&(name, _)| name);
    let choice = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word)).map(|&(_, choice)| choice);
    choice.with_context(|| {
        format!("{word:?} is not one of {}{}", names().collect::<Vec<_>>().join(", "), suggestion(&word, names()))
    })
}

pub fn assign(environment: &mut Vec<(OsString, OsString)>, name: impl AsRef<OsStr>, value: &OsStr) -> Result<()> {
    ensure!(!name.as_ref().is_empty(), "the variable has no name");
    environment.push((name.as_ref().into(), value.into()));
    Ok(())
}

pub fn split_assignment(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let at = word.as_bytes().iter().position(|&byte| byte == b'=')?;
    Some((OsStr::from_bytes(&word.as_bytes()[..at]), OsStr::from_bytes(&word.as_bytes()[at + 1..])))
}

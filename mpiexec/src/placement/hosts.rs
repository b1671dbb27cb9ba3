//! Lists of hosts, as `--host` and hostfiles give them.

use crate::text_file;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub name: String,
    pub slots: Option<u32>,
    /// The most ranks that it takes when a job has more than there are slots.
    pub max_slots: Option<u32>,
    /// The name or address at which its ranks listen.
    pub interface: Option<String>,
    /// That of its `sshd`.
    pub port: Option<u16>,
    /// Which of a hostfile's entries name it.
    pub lines: Vec<usize>,
}

impl Entry {
    pub fn new(name: impl Into<String>, slots: Option<u32>) -> Entry {
        Entry { name: name.into(), slots, max_slots: None, interface: None, port: None, lines: Vec::new() }
    }
}

/// Makes one entry of those with the same name, at the place of the first. Each bare name adds one slot.
pub fn merge(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut merged, mut places) = (Vec::<Entry>::new(), BTreeMap::new());
    for entry in entries {
        let place = *places.entry(entry.name.clone()).or_insert(merged.len());
        let Some(first) = merged.get_mut(place) else {
            merged.push(entry);
            continue;
        };
        first.slots = Some(first.slots.unwrap_or(1).saturating_add(entry.slots.unwrap_or(1)));
        first.max_slots = first.max_slots.zip(entry.max_slots).map(|(one, other)| one.saturating_add(other));
        first.interface = first.interface.take().or(entry.interface);
        first.port = first.port.or(entry.port);
        first.lines.extend(entry.lines);
    }
    merged
}

/// One slot for each line of a hostfile, or for each name in a list, in their order.
pub fn by_line(entries: &[Entry]) -> Vec<Entry> {
    let mut lines = Vec::new();
    for entry in entries {
        let single = Entry { slots: Some(1), max_slots: None, lines: Vec::new(), ..entry.clone() };
        let numbers = if entry.lines.is_empty() { &[usize::MAX] } else { &entry.lines[..] };
        lines.extend(numbers.iter().map(|&number| (number, single.clone())));
    }
    lines.sort_by_key(|&(number, _)| number);
    lines.into_iter().map(|(_, entry)| entry).collect()
}

/// `a,b:4,[::1]:2`
pub fn parse_list(list: &str) -> Result<Vec<Entry>> {
    let words = list.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|word| !word.is_empty());
    let entries: Vec<Entry> = words.map(parse_host).collect::<Result<_>>()?;
    ensure!(!entries.is_empty(), "the list of hosts is empty");
    Ok(entries)
}

pub fn read_file(path: &Path) -> Result<Vec<Entry>> {
    let entries = read_file_or_none(path)?;
    ensure!(!entries.is_empty(), "{}: it names no host", path.display());
    Ok(entries)
}

/// Gives no entries for a file that names no host.
pub fn read_file_or_none(path: &Path) -> Result<Vec<Entry>> {
    text_file::read(path).and_then(|text| parse_file(&text)).with_context(|| path.display().to_string())
}

fn parse_file(text: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        entries.extend(parse_line(line).with_context(|| format!("line {number}"))?);
    }
    Ok(merge((0..).zip(entries).map(|(line, entry)| Entry { lines: vec![line], ..entry }).collect()))
}

/// Open MPI's `name slots=N`, or MPICH's `name:N`.
fn parse_line(line: &str) -> Result<Option<Entry>> {
    let line = line.split('#').next().unwrap_or_default();
    let tighten = |line: &str, mark: &str| line.split(mark).map(str::trim).collect::<Vec<_>>().join(mark);
    let line = tighten(&tighten(line, "="), ":");
    let mut words = line.split_whitespace();
    let Some(mut entry) = words.next().map(parse_host).transpose()? else { return Ok(None) };
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        match &*key.to_ascii_lowercase().replace('-', "_") {
            "slots" | "cpu" | "count" => entry.slots = Some(parse_slots(value)?),
            "max_slots" => entry.max_slots = Some(parse_slots(value)?),
            "ifhn" => entry.interface = Some(checked_name(value)?),
            "port" => entry.port = Some(value.parse().ok().with_context(|| format!("{value:?} is not a port"))?),
            "user" | "username" => entry.name = checked_name(&format!("{value}@{}", entry.name))?,
            _ => bail!("{word:?} is not understood; write NAME, NAME:N or NAME slots=N"),
        }
    }
    entry.slots = entry.slots.or(entry.max_slots);
    Ok(Some(entry))
}

fn parse_host(word: &str) -> Result<Entry> {
    let (name, slots) = match word.rsplit_once(':') {
        Some((name, slots)) if word.parse::<IpAddr>().is_err() && !word.ends_with(']') => (name, Some(slots)),
        _ => (word, None),
    };
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    Ok(Entry::new(checked_name(name)?, slots.map(parse_slots).transpose()?))
}

/// The name becomes an argument of `ssh`, so it must not pass for an option or for shell syntax.
pub fn checked_name(name: &str) -> Result<String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".-_@:".contains(letter);
    let has_stray_colon =
        name.contains(':') && name.rsplit('@').next().is_none_or(|host| host.parse::<IpAddr>().is_err());
    let is_name = !name.is_empty() && !name.starts_with('-') && name.chars().all(is_plain) && !has_stray_colon;
    ensure!(is_name, "{name:?} is not a host's name");
    Ok(name.into())
}

pub fn parse_slots(text: &str) -> Result<u32> {
    let slots = text.parse().ok().filter(|&slots| slots > 0);
    slots.ok_or_else(|| anyhow!("{text:?} is not a number of slots, which is a whole number from 1 up"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "a slots=2\nb:3\nc\n[fe80::1]:4\nfe80::2\n";

    fn entry(name: &str, slots: Option<u32>) -> Entry {
        Entry::new(name, slots)
    }

    fn read(bytes: &[u8]) -> Result<Vec<Entry>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_file(file.path())
    }

    #[test]
    fn files_read_as_people_type_them() {
        let expected = [
            entry("a", Some(2)),
            entry("b", Some(3)),
            entry("c", None),
            entry("fe80::1", Some(4)),
            entry("fe80::2", None),
        ];
        let expected: Vec<_> = (0..).zip(expected).map(|(line, entry)| Entry { lines: vec![line], ..entry }).collect();
        let untidy = "# cluster\n\n  a\tSlots = 2 # fast\nb : 3\u{a0}\n\tc#spare\n[fe80::1]:4 \nfe80::2";
        let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1 = [b"# caf\xe9\n", CLEAN.as_bytes()].concat();
        let texts = [
            CLEAN.into(),
            untidy.into(),
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace('\n', "\r"),
            format!("\u{feff}{CLEAN}"),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
            assert_eq!(read(&bytes).unwrap(), expected);
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, message) in [
            ("a\nb slots=many", "line 2: \"many\" is not a number of slots"),
            ("a:0", "line 1: \"0\" is not a number of slots"),
            ("a slot=2", "line 1: \"slot=2\" is not understood"),
            ("-oProxyCommand", "line 1: \"-oProxyCommand\" is not a host's name"),
            ("a;b", "line 1: \"a;b\" is not a host's name"),
            ("a:2:3", "line 1: \"a:2\" is not a host's name"),
        ] {
            let error = format!("{:#}", parse_file(text).unwrap_err());
            assert!(error.starts_with(message), "{error}");
        }
    }

    #[test]
    fn repeated_names_are_one_host() {
        let b = Entry { max_slots: Some(8), interface: Some("b-ib".into()), lines: vec![1], ..entry("b", Some(2)) };
        let a = Entry { lines: vec![0, 2, 3], ..entry("a", Some(4)) };
        assert_eq!(parse_file("a\nb slots=2 max-slots=8 ifhn=b-ib\na\na:2").unwrap(), [a, b]);
        assert!(read(b"# none").unwrap_err().to_string().ends_with("it names no host"));
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert!(format!("{:#}", read_file(Path::new("/dev/zero")).unwrap_err()).contains("limit of 16 MiB"));
    }

    #[test]
    fn whatever_is_accepted_is_safe_to_use() {
        let pieces = [
            "a",
            "b.c",
            "-",
            ":",
            "::",
            "[",
            "]",
            "=",
            "slots",
            "user",
            "0",
            "7",
            "99999999999",
            "#",
            " ",
            "\n",
            "$",
            "é",
            "@",
            ",",
        ];
        let mut accepted = 0;
        for mut random in crate::fuzz::seeds(0..20_000).map(fastrand::Rng::with_seed) {
            let text: String = (0..random.usize(1..9)).map(|_| random.choice(pieces).unwrap()).collect();
            for entry in [parse_file(&text), parse_list(&text)].into_iter().flatten().flatten() {
                assert!(!entry.name.starts_with('-') && !entry.name.contains(['$', ' ', '[']), "{text:?}");
                assert_ne!(entry.slots, Some(0), "{text:?}");
                accepted += 1;
            }
        }
        assert!(accepted > 1000);
    }
}

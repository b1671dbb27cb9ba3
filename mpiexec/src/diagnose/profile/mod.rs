//! `--profile`: adds up the ranks' profiles, and writes them as JSON or as a page. `docs/debugging.md` has the format.

use super::words::Words;
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use starling::diagnose::usage::{Profile, Totals};
use std::collections::BTreeMap;
use std::fs;
use std::ops::AddAssign;
use std::path::PathBuf;

/// Goes up when a field is removed or changes its meaning.
const VERSION: u32 = 1;

pub struct Profiles {
    path: PathBuf,
    is_page: bool,
    command: String,
    ranks: BTreeMap<u32, Profile>,
}

fn add_all<K: Ord + Clone, V: AddAssign + Default + Copy>(sum: &mut BTreeMap<K, V>, more: &BTreeMap<K, V>) {
    more.iter().for_each(|(key, &value)| *sum.entry(key.clone()).or_default() += value);
}

fn add(sum: &mut Profile, more: &Profile) {
    sum.host.clone_from(&more.host);
    sum.time += more.time;
    add_all(&mut sum.calls, &more.calls);
    add_all(&mut sum.call_sites, &more.call_sites);
    add_all(&mut sum.comms, &more.comms);
    add_all(&mut sum.sizes, &more.sizes);
    add_all(&mut sum.traffic, &more.traffic);
}

fn totals_json(totals: &Totals) -> Value {
    json!({
        "count": totals.count,
        "bytes": totals.bytes,
        "seconds": totals.time.as_secs_f64(),
        "waiting_seconds": totals.waiting.as_secs_f64(),
    })
}

fn calls_json(profile: &Profile) -> Value {
    profile.calls.iter().map(|(name, totals)| (name.clone(), totals_json(totals))).collect()
}

/// Sites that have the same description, as the copies of an unrolled loop do, share an entry.
fn call_sites_json(profile: &Profile, words: &mut Words) -> Value {
    words.look_up(profile.call_sites.keys().filter_map(|call| call.site.as_ref()));
    let mut sites: BTreeMap<(&str, String), Totals> = BTreeMap::new();
    for (call, &totals) in &profile.call_sites {
        *sites.entry((&call.name, words.caller(call).unwrap_or_default())).or_default() += totals;
    }
    sites.iter().map(|((call, site), totals)| json!({"call": call, "site": site, "mpi": totals_json(totals)})).collect()
}

fn in_mpi(profile: &Profile) -> Totals {
    let mut sum = Totals::default();
    profile.calls.values().for_each(|&totals| sum += totals);
    sum
}

impl Profiles {
    /// Refuses a file that cannot be written before the job has spent its time, and leaves an old one as it is.
    pub fn new(path: PathBuf, command: String) -> Result<Profiles> {
        let is_page = match path.extension().and_then(|it| it.to_str()).map(str::to_ascii_lowercase).as_deref() {
            Some("html") => true,
            Some("json") => false,
            _ => bail!("--profile: {path:?} must end in .html or .json"),
        };
        let is_new = !path.exists();
        let opened = fs::File::options().append(true).create(true).open(&path);
        let tried = opened.and_then(|_| if is_new { fs::remove_file(&path) } else { Ok(()) });
        tried.with_context(|| format!("--profile: cannot write {path:?}"))?;
        Ok(Profiles { path, is_page, command, ranks: BTreeMap::new() })
    }

    pub fn take_in(&mut self, rank: u32, profile: &Profile) {
        add(self.ranks.entry(rank).or_default(), profile);
    }

    pub fn is_empty(&self) -> bool {
        self.ranks.is_empty()
    }

    pub fn write(&self, size: usize, words: &mut Words) -> Result<()> {
        let json = self.json(size, words).to_string();
        let text = if self.is_page { page(&json) } else { json + "\n" };
        fs::write(&self.path, text).with_context(|| format!("cannot write the profile to {:?}", self.path))
    }

    fn json(&self, size: usize, words: &mut Words) -> Value {
        let mut sum = Profile::default();
        self.ranks.values().for_each(|profile| add(&mut sum, profile));
        let computing = || self.ranks.values().map(|it| it.time.saturating_sub(in_mpi(it).time).as_secs_f64());
        let (most, mean) = (computing().fold(0.0, f64::max), computing().sum::<f64>() / self.ranks.len() as f64);
        let ranks = self.ranks.iter().map(|(rank, profile)| {
            json!({
                "rank": rank,
                "host": profile.host,
                "seconds": profile.time.as_secs_f64(),
                "mpi": totals_json(&in_mpi(profile)),
                "calls": calls_json(profile),
            })
        });
        let comms =
            sum.comms.iter().map(|((name, size), it)| json!({"name": name, "size": size, "mpi": totals_json(it)}));
        let sizes = sum.sizes.iter().map(|(&(kind, bits), messages)| {
            let limit = 1u128 << bits;
            json!({"kind": kind, "least_bytes": limit / 2, "most_bytes": limit - 1, "messages": messages})
        });
        let traffic = sum.traffic.iter().map(|((kind, from, to), volume)| {
            json!({"kind": kind, "from": from, "to": to, "messages": volume.messages, "bytes": volume.bytes})
        });
        json!({
            "version": VERSION,
            "command": self.command,
            "size": size,
            "imbalance": if mean > 0.0 { most / mean - 1.0 } else { 0.0 },
            "calls": calls_json(&sum),
            "call_sites": call_sites_json(&sum, words),
            "ranks": Value::from_iter(ranks),
            "communicators": Value::from_iter(comms),
            "message_sizes": Value::from_iter(sizes),
            "traffic": Value::from_iter(traffic),
        })
    }
}

/// With no `<` left in it, the data cannot end its element. The script puts it on the page only as text.
fn page(json: &str) -> String {
    include_str!("page.html")
        .replacen("/* style */", include_str!("page.css"), 1)
        .replacen("/* script */", include_str!("page.js"), 1)
        .replacen("/* data */", &json.replace('<', "\\u003c"), 1)
}

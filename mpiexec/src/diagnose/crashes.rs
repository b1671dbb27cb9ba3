//! The backtraces of ranks that have crashed.

use super::words::{self, Words};
use crate::messages::Who;
use nix::sys::signal::Signal;
use starling::diagnose::crash::Backtrace;
use starling::diagnose::labels::Site;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

const MOST_BACKTRACES: usize = 8;

/// Ranks by their signal and frames.
#[derive(Default)]
pub struct Crashes(BTreeMap<(i32, Vec<Site>), BTreeSet<Who>>);

impl Crashes {
    pub fn take_in(&mut self, who: Who, backtrace: &Backtrace) {
        if let Some(crash) = backtrace.parse() {
            self.0.entry(crash).or_default().insert(who);
        }
    }

    /// One text for all ranks that have crashed alike.
    pub fn describe(&self, words: &mut Words) -> Vec<String> {
        words.look_up(self.0.keys().flat_map(|(_, frames)| frames));
        let mut alike: BTreeMap<(i32, String), BTreeSet<Who>> = BTreeMap::new();
        for ((signal, frames), ranks) in &self.0 {
            alike.entry((*signal, describe_frames(frames, words))).or_default().extend(ranks);
        }
        let mut alike: Vec<_> = alike.into_iter().map(|(crash, ranks)| (Vec::from_iter(ranks), crash)).collect();
        alike.sort();
        let rest: BTreeSet<Who> = alike.iter().skip(MOST_BACKTRACES).flat_map(|(ranks, _)| ranks).copied().collect();
        let shown = alike.iter().take(MOST_BACKTRACES).map(|(ranks, (signal, frames))| {
            let signal = Signal::try_from(*signal).map_or("a signal", Signal::as_str);
            format!("mpiexec: backtrace of {} at {signal}:{frames}", words::ranks(ranks))
        });
        let rest = (!rest.is_empty()).then(|| format!("mpiexec: {} crashed too", words::ranks(&Vec::from_iter(rest))));
        shown.chain(rest).collect()
    }
}

/// Down to `main`, with one line for a recursion.
fn describe_frames(frames: &[Site], words: &mut Words) -> String {
    let mut text = String::new();
    for run in frames.chunk_by(Site::eq) {
        let place = words.site(&run[0]);
        _ = write!(text, "\n  {place}{}", if run.len() > 1 { ", recursively" } else { "" });
        if place.starts_with("main (") {
            break;
        }
    }
    text
}

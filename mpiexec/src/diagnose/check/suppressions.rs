//! `--suppressions`: the findings that the user has chosen to pass over.

use crate::text_file;
use anyhow::{Context, Result};
use std::path::Path;

/// One pattern for each line of the file.
#[derive(Default)]
pub struct Suppressions(Vec<String>);

fn with_single_spaces(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Suppressions {
    pub fn read(path: &Path) -> Result<Suppressions> {
        let text = text_file::read(path).with_context(|| format!("--suppressions: cannot read {path:?}"))?;
        let patterns = text.lines().map(|line| with_single_spaces(line.split('#').next().unwrap_or_default()));
        Ok(Suppressions(patterns.filter(|pattern| !pattern.is_empty()).collect()))
    }

    /// Whether some pattern occurs in the report of a finding. A `*` stands for any text.
    pub fn cover(&self, report: &str) -> bool {
        let report = with_single_spaces(report);
        let occurs = |pattern: &String| {
            pattern.split('*').try_fold(&*report, |rest, part| Some(rest.split_once(part.trim())?.1)).is_some()
        };
        self.0.iter().any(occurs)
    }
}

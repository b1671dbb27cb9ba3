//! Which rank runs where.

use anyhow::{Result, ensure};
use starling::sys::cpus;
use starling::wireup::protocol::App;

/// Past this, a count is more likely a slip than a job.
const MOST_RANKS: u64 = 1 << 16;

pub struct Placement {
    /// For each rank, the number of its app.
    pub apps: Vec<u32>,
    pub slots: u32,
}

pub fn place(apps: &[App]) -> Result<Placement> {
    let slots = cpus::usable() as u32;
    let counts: Vec<u32> = apps.iter().map(|app| app.ranks.unwrap_or(slots)).collect();
    let total: u64 = counts.iter().copied().map(u64::from).sum();
    ensure!((1..=MOST_RANKS).contains(&total), "a job has from 1 to {MOST_RANKS} ranks, not {total}");
    Ok(Placement {
        apps: (0..).zip(counts).flat_map(|(app, count)| std::iter::repeat_n(app, count as _)).collect(),
        slots,
    })
}

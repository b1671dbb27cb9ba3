//! Small files that a person wrote.

use anyhow::{Result, ensure};
use std::io::Read;
use std::path::Path;

const LONGEST_FILE: u64 = 16 << 20;

/// Takes UTF-8, or what a byte-order mark says, and any kind of line break.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LONGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LONGEST_FILE, "it is longer than the limit of {} MiB", LONGEST_FILE >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

//! Small files that a person wrote.

use anyhow::{Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use std::io::Read;
use std::path::Path;

const LONGEST_FILE: u64 = 16 << 20;

pub fn read(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_bytes(path)?).into())
}

/// Turns any kind of line break into a newline. Other bytes stay, unless a byte-order mark names their encoding.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LONGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LONGEST_FILE, "it is longer than the limit of {} MiB", LONGEST_FILE >> 20);
    match Encoding::for_bom(&bytes) {
        Some((encoding, mark)) if encoding == UTF_8 => drop(bytes.drain(..mark)),
        Some((encoding, _)) => bytes = encoding.decode(&bytes).0.as_bytes().into(),
        None => {}
    }
    let is_kept = |&(index, &byte): &(usize, &u8)| byte != b'\r' || bytes.get(index + 1) != Some(&b'\n');
    Ok(bytes.iter().enumerate().filter(is_kept).map(|(_, &byte)| if byte == b'\r' { b'\n' } else { byte }).collect())
}

//! The prefixes and files that the user has asked for the ranks' output.

use crate::messages::{Stream, Who};
use std::collections::BTreeSet;
use std::ffi::{CStr, OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

/// Where a rank runs.
#[derive(Clone, Default)]
pub struct Origin {
    pub host: String,
    pub machine: usize,
    pub job_size: usize,
}

/// Hydra's `%r`, `%g`, `%p`, `%h` and `%t`, and what Open MPI's forms need: the job from 1 as `%j`, the rank at the
/// width of the job's size as `%R`, the stream as `%s` and the date as `%d`.
pub fn expand(pattern: &OsStr, who: Who, stream: Stream, origin: &Origin) -> Vec<u8> {
    let (mut text, mut bytes) = (Vec::new(), pattern.as_bytes().iter());
    while let Some(&byte) = bytes.next() {
        let value = match (byte, bytes.as_slice().first()) {
            (b'%', Some(b'r')) => who.rank.to_string(),
            (b'%', Some(b'R')) => format!("{:01$}", who.rank, origin.job_size.to_string().len()),
            (b'%', Some(b'g')) => who.job.to_string(),
            (b'%', Some(b'j')) => (who.job + 1).to_string(),
            (b'%', Some(b'p')) => origin.machine.to_string(),
            (b'%', Some(b'h')) => origin.host.clone(),
            (b'%', Some(b's')) => ["stdout", "stderr"][stream as usize].into(),
            (b'%', Some(b't')) => now().to_string(),
            (b'%', Some(b'd')) => date(),
            (b'%', Some(b'%')) => "%".into(),
            _ => {
                text.push(byte);
                continue;
            }
        };
        bytes.next();
        text.extend(value.bytes());
    }
    text
}

fn now() -> libc::time_t {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as libc::time_t
}

fn date() -> String {
    let mut text = [0u8; 26];
    // SAFETY: `ctime_r` writes at most 26 bytes.
    unsafe { libc::ctime_r(&now(), text.as_mut_ptr().cast()) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().trim_end().into()
}

/// None stays open, since a job may have more files than we have descriptors.
#[derive(Default)]
pub struct Files {
    created: BTreeSet<PathBuf>,
}

impl Files {
    /// The first write empties the file.
    pub fn append(&mut self, name: &[u8], text: &[u8]) -> io::Result<()> {
        let path = PathBuf::from(OsString::from_vec(name.into()));
        let mut append = || {
            if self.created.insert(path.clone()) {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                return fs::write(&path, text);
            }
            OpenOptions::new().create(true).append(true).open(&path)?.write_all(text)
        };
        append().map_err(|cause| io::Error::other(format!("{}: {cause}", path.display())))
    }
}

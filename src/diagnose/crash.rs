//! Sends `mpiexec` the backtrace of a crash.

use super::labels::Site;
use super::notes::{Note, encode_note};
use crate::runtime::Runtime;
use crate::sys::{crash, valgrind};
use crate::wireup::frame;
use crate::wireup::protocol::Request;
use nix::sys::socket::{MsgFlags, send};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

/// Enough for about a hundred frames.
const ROOM: usize = 8 << 10;

#[derive(Serialize, Deserialize)]
pub struct Backtrace {
    executable: OsString,
    /// As [`crash::Reporter::room`] describes it. It comes last, so it is also the end of the encoded note.
    text: Vec<u8>,
}

impl Backtrace {
    /// The signal, and the frames from the innermost.
    pub fn parse(&self) -> Option<(i32, Vec<Site>)> {
        let items = self.text.split_inclusive(|&byte| byte == 0).filter_map(|item| item.strip_suffix(b"\0"));
        let mut items = items.take_while(|item| !item.is_empty());
        let signal = str::from_utf8(items.next()?).ok()?.parse().ok()?;
        let frames = items.map_while(|item| {
            let (address, path) = item.split_at(item.iter().position(|&byte| byte == b' ')?);
            let object = if path == b" " { &self.executable } else { OsStr::from_bytes(&path[1..]) };
            Some(Site { object: object.into(), address: u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()? })
        });
        Some((signal, frames.collect()))
    }
}

/// A note that is encoded in advance, so that the signal handler has only to fill it in.
struct PreparedNote {
    socket: RawFd,
    bytes: Vec<u8>,
}

impl crash::Reporter for PreparedNote {
    fn room(&mut self) -> &mut [u8] {
        self.bytes.last_chunk_mut::<ROOM>().expect("the note ends with it")
    }

    fn send(&self) {
        _ = send(self.socket, &self.bytes, MsgFlags::MSG_NOSIGNAL);
    }
}

pub(super) fn watch(runtime: &Runtime) {
    // Valgrind gives a backtrace of its own.
    let Some(socket) = runtime.job.mpiexec_socket().filter(|_| !valgrind::is_running()) else { return };
    let backtrace = Backtrace { executable: std::env::current_exe().unwrap_or_default().into(), text: vec![0; ROOM] };
    let bytes = frame::encode(&Request::Note(encode_note(runtime, Note::Crashed(backtrace))));
    crash::report_to(Box::new(PreparedNote { socket, bytes }));
}

//! Who has asked for a job to be spawned.

use crate::messages::Who;
use anyhow::{Result, anyhow, bail};
use starling::wireup::frame;
use starling::wireup::protocol::{App, Reply, Request, SPAWN_FLAG, check_build};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

#[derive(Clone, Copy)]
pub enum Spawner {
    Rank(Who),
    /// A program that no `mpiexec` of ours started. It has started this one, and is on our standard input.
    External {
        /// How many its job has, and has spawned before.
        processes: u32,
    },
}

fn external_socket() -> io::Result<UnixStream> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Who has asked for a job, and what to tell its ranks of their parent.
pub type Parent = (Spawner, Vec<u8>);

/// The apps, if an external program has started us.
pub fn read_external_request() -> Result<Option<(Vec<App>, Parent)>> {
    let mut words = std::env::args_os().skip(1);
    if words.next().is_none_or(|word| word != SPAWN_FLAG) {
        return Ok(None);
    }
    check_build(&words.next().unwrap_or_default().to_string_lossy(), "the library")
        .map_err(|error| anyhow!("{error}"))?;
    let processes = words.next().unwrap_or_default().to_string_lossy().parse()?;
    match frame::receive(&external_socket()?)?.0 {
        Request::Spawn { apps, parent } => Ok(Some((apps, (Spawner::External { processes }, parent)))),
        other => bail!("{SPAWN_FLAG} was asked for {other:?}"),
    }
}

/// If it has gone, the children will find that out.
pub fn answer_external(reply: &Reply) {
    _ = external_socket().and_then(|socket| frame::send(&socket, reply, &[]));
}

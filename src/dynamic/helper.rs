//! Spawning from a job that our `mpiexec` did not start: one is started for the children alone.

use crate::error;
use crate::error::{Doing, Result};
use crate::sys::thread;
use crate::wireup::frame;
use crate::wireup::protocol::{App, BUILD, Reply, Request, SPAWN_FLAG};
use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

/// `processes` are those that run already.
pub fn spawn(apps: Vec<App>, port: &[u8], processes: u32) -> Result<()> {
    let mpiexec = mpiexec()?;
    let (ours, theirs) = UnixStream::pair().doing("making a socket")?;
    let started =
        Command::new(&mpiexec).args([SPAWN_FLAG, BUILD, &processes.to_string()]).stdin(OwnedFd::from(theirs)).spawn();
    let mut helper = started.doing(format_args!("starting {}", mpiexec.display()))?;
    thread::spawn_quiet("starling-reaper", move || _ = helper.wait())?;
    let answer =
        frame::send(&ours, &Request::Spawn { apps, parent: port.into() }, &[]).and_then(|()| frame::receive(&ours));
    let (reply, _): (Reply, _) = answer.doing(format_args!("talking to {}", mpiexec.display()))?;
    reply.map(drop).map_err(|reason| error!(Spawn, "{reason}"))
}

/// The one that was installed with this library.
fn mpiexec() -> Result<PathBuf> {
    let mut info = MaybeUninit::zeroed();
    // SAFETY: the address lies in a loaded object, so the loader gives that object's name, which outlives us.
    let library = unsafe {
        libc::dladdr(mpiexec as *const _, info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    let library = Path::new(OsStr::from_bytes(library.to_bytes()));
    let library = library.canonicalize().doing(format_args!("finding {}", library.display()))?;
    Ok(library.with_file_name("../bin/mpiexec"))
}

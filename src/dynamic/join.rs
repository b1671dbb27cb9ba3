//! `MPI_Comm_join`: the two ends of the program's socket swap port names, and one connects to the other.

use super::port::Port;
use super::{Dynamic, leader_channel, port_table};
use crate::comm::Comm;
use crate::error::Result;
use crate::pml::Pml;
use crate::{bail, error};
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv, send};
use std::os::fd::RawFd;
use std::rc::Rc;

/// A name is padded to this, so that no byte of the program's own is read.
const MESSAGE: usize = 256;

impl Dynamic {
    pub fn join(&self, only_self: &Comm, socket: RawFd) -> Result<Rc<Comm>> {
        let ours = self.port_table().open()?;
        let joined = swap(self.pml, socket, &ours).and_then(|theirs| {
            let serves = (ours.owner.name, ours.number) < (theirs.owner.name, theirs.number);
            self.pml.block_on(leader_channel::meet(only_self, 0, async || match serves {
                true => self.port_table().accept(&ours, || Ok(())).await,
                false => port_table::connect(self.pml, &theirs, || Ok(())).await,
            }))
        });
        self.port_table().close(&ours).and(joined)
    }
}

fn swap(pml: &Pml, socket: RawFd, ours: &Port) -> Result<Port> {
    let (ours, mut theirs) = (format!("{:MESSAGE$}", ours.to_string()), [0; MESSAGE]);
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL;
    carry(pml, socket, |done| send(socket, &ours.as_bytes()[done..], flags))?;
    carry(pml, socket, |done| recv(socket, &mut theirs[done..], flags))?;
    let port = String::from_utf8_lossy(&theirs).parse();
    port.map_err(|_| error!(Other, "the other end of fd {socket} did not call Starling MPI's MPI_Comm_join"))
}

/// Moves one message by steps that never block, while other communication goes on.
fn carry(pml: &Pml, socket: RawFd, mut step: impl FnMut(usize) -> nix::Result<usize>) -> Result<()> {
    let mut done = 0;
    while done < MESSAGE {
        match pml.wait_until(|| Some(step(done)).filter(|moved| !matches!(moved, Err(Errno::EAGAIN | Errno::EINTR)))) {
            Ok(0) => bail!(Other, "the other end of fd {socket} was closed"),
            Ok(len) => done += len,
            Err(cause) => bail!(Arg, "fd is {socket}, which is no connected socket: {}", cause.desc()),
        }
    }
    Ok(())
}

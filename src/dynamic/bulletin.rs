//! A published name as the user's other jobs on this machine see it: a local socket at which a thread gives out the
//! port. So it needs no daemon and no file, and ends with its process.

use crate::comm::wire::digest;
use crate::error::{Doing, Result};
use crate::sys::thread;
use crate::wireup::door::{self, Door};
use crate::wireup::frame;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{Shutdown, shutdown};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// For the other side, whose process may be stopped.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(5));

/// Either is answered with the port.
#[derive(PartialEq, Serialize, Deserialize)]
enum Request {
    Read,
    TakeDownIfItIs(OsString),
}

fn door_of(service: &OsStr) -> u64 {
    digest((geteuid().as_raw(), service))
}

/// False if the name is taken.
pub fn post(service: &OsStr, port: &OsStr) -> Result<bool> {
    let door = match Door::open_at(door_of(service)) {
        Err(cause) if cause.kind() == ErrorKind::AddrInUse => return Ok(false),
        door => door.doing(format_args!("publishing {service:?}"))?,
    };
    let port = port.to_owned();
    thread::spawn_quiet("starling-name", move || _ = serve(door, port)).map(|_| true)
}

pub fn read(service: &OsStr) -> Option<OsString> {
    ask(service, &Request::Read).ok()
}

/// False unless the name was posted with this port.
pub fn take_down(service: &OsStr, port: &OsStr) -> bool {
    ask(service, &Request::TakeDownIfItIs(port.into())).is_ok_and(|posted| posted == port)
}

fn ask(service: &OsStr, request: &Request) -> io::Result<OsString> {
    let socket = door::knock(door_of(service))?;
    frame::send(&socket, request, &[])?;
    hear(&socket)
}

fn hear<T: serde::de::DeserializeOwned>(socket: &UnixStream) -> io::Result<T> {
    socket.set_read_timeout(PATIENCE)?;
    Ok(frame::receive(socket)?.0)
}

fn serve(door: Door, port: OsString) -> io::Result<()> {
    let last_request = Request::TakeDownIfItIs(port.clone());
    loop {
        _ = poll(&mut [PollFd::new(door.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
        let Some(visitor) = door.admit()? else { continue };
        if hear(&visitor).is_ok_and(|request: Request| request == last_request) {
            // A forked child may hold the socket too. And the name must be free by the time of the answer.
            shutdown(door.as_fd().as_raw_fd(), Shutdown::Both)?;
            drop(door);
            return frame::send(&visitor, &port, &[]);
        }
        _ = frame::send(&visitor, &port, &[]);
    }
}

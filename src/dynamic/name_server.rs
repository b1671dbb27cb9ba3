//! A published name as the user's other jobs on this machine see it: a local socket at which a thread gives out the
//! port. So it needs no daemon and no file, and ends with its process.

use crate::comm::wire::digest;
use crate::error::{Doing, Result};
use crate::sys::thread;
use crate::wireup::frame;
use crate::wireup::listener::{self, Listener};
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
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(5));

/// Either is answered with the port.
#[derive(PartialEq, Serialize, Deserialize)]
enum Request {
    Lookup,
    UnpublishIfItIs(OsString),
}

fn listener_number(service: &OsStr) -> u64 {
    digest((geteuid().as_raw(), service))
}

/// False if the name is taken.
pub fn publish(service: &OsStr, port: &OsStr) -> Result<bool> {
    let listener = match Listener::open_at(listener_number(service)) {
        Err(cause) if cause.kind() == ErrorKind::AddrInUse => return Ok(false),
        listener => listener.doing(format_args!("publishing {service:?}"))?,
    };
    let port = port.to_owned();
    thread::spawn_quiet("starling-name", move || _ = serve(listener, port)).map(|_| true)
}

pub fn lookup(service: &OsStr) -> Option<OsString> {
    ask(service, &Request::Lookup).ok()
}

/// False unless the name was published with this port.
pub fn unpublish(service: &OsStr, port: &OsStr) -> bool {
    ask(service, &Request::UnpublishIfItIs(port.into())).is_ok_and(|published| published == port)
}

fn ask(service: &OsStr, request: &Request) -> io::Result<OsString> {
    let socket = listener::connect(listener_number(service))?;
    frame::send(&socket, request, &[])?;
    receive(&socket)
}

fn receive<T: serde::de::DeserializeOwned>(socket: &UnixStream) -> io::Result<T> {
    socket.set_read_timeout(TIMEOUT)?;
    Ok(frame::receive(socket)?.0)
}

fn serve(listener: Listener, port: OsString) -> io::Result<()> {
    let last_request = Request::UnpublishIfItIs(port.clone());
    loop {
        _ = poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
        let Some(client) = listener.accept()? else { continue };
        if receive(&client).is_ok_and(|request: Request| request == last_request) {
            // A forked child may hold the socket too. And the name must be free by the time of the answer.
            shutdown(listener.as_fd().as_raw_fd(), Shutdown::Both)?;
            drop(listener);
            return frame::send(&client, &port, &[]);
        }
        _ = frame::send(&client, &port, &[]);
    }
}

//! A local socket that has no file and admits only this user's processes.

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

pub struct Door {
    listener: UnixListener,
    number: u64,
}

impl Door {
    pub fn open() -> io::Result<Door> {
        Door::open_at(getrandom::u64()?)
    }

    pub fn open_at(number: u64) -> io::Result<Door> {
        let listener = UnixListener::bind_addr(&address(number)?)?;
        listener.set_nonblocking(true)?;
        Ok(Door { listener, number })
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// The next visitor who is already waiting. Other users' processes are turned away.
    pub fn admit(&self) -> io::Result<Option<UnixStream>> {
        loop {
            match self.listener.accept() {
                Ok((visitor, _)) if is_same_user(&visitor)? => return Ok(Some(visitor)),
                Ok(_stranger) => {}
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(cause) => return Err(cause),
            }
        }
    }
}

impl AsFd for Door {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

pub fn knock(number: u64) -> io::Result<UnixStream> {
    let socket = UnixStream::connect_addr(&address(number)?)?;
    match is_same_user(&socket)? {
        true => Ok(socket),
        false => Err(io::Error::new(ErrorKind::PermissionDenied, "the job belongs to another user")),
    }
}

fn address(number: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("starling-{number:016x}"))
}

fn is_same_user(socket: &UnixStream) -> io::Result<bool> {
    Ok(getsockopt(socket, PeerCredentials)?.uid() == geteuid().as_raw())
}

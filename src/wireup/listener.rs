//! A local socket that has no file and admits only this user's processes.

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

pub struct Listener {
    socket: UnixListener,
    number: u64,
}

impl Listener {
    pub fn open() -> io::Result<Listener> {
        Listener::open_at(getrandom::u64()?)
    }

    pub fn open_at(number: u64) -> io::Result<Listener> {
        let socket = UnixListener::bind_addr(&address(number)?)?;
        socket.set_nonblocking(true)?;
        Ok(Listener { socket, number })
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// The next client that is already waiting. Other users' processes are turned away.
    pub fn accept(&self) -> io::Result<Option<UnixStream>> {
        loop {
            match self.socket.accept() {
                Ok((client, _)) if is_same_user(&client)? => return Ok(Some(client)),
                Ok(_other_user) => {}
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(cause) => return Err(cause),
            }
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

pub fn connect(number: u64) -> io::Result<UnixStream> {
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

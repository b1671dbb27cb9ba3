//! Our end of a socket on which a rank's MPI process talks to us.

use nix::errno::Errno;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg, setsockopt, sockopt};
use nix::unistd::Pid;
use starling::wireup::frame;
use std::io::{self, IoSliceMut};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

pub struct Connection {
    pub socket: UnixStream,
    pub received: Vec<u8>,
    /// Who wrote last, as the kernel tells it. A process in a container knows itself by another number.
    pub sender: Option<Pid>,
}

impl Connection {
    /// Also gives the rank's end.
    pub fn pair() -> io::Result<(Connection, UnixStream)> {
        let (socket, theirs) = UnixStream::pair()?;
        setsockopt(&socket, sockopt::PassCred, &true)?;
        Ok((Connection { socket, received: Vec::new(), sender: None }, theirs))
    }

    /// Without its newline.
    pub fn take_line(&mut self) -> Option<String> {
        let end = self.received.iter().position(|&byte| byte == b'\n')?;
        let line: Vec<u8> = self.received.drain(..=end).collect();
        Some(String::from_utf8_lossy(&line[..end]).into())
    }

    /// If the rank has died, its exit tells.
    pub fn send_line(&self, line: &str) {
        _ = frame::send_bytes(&self.socket, format!("{line}\n").as_bytes(), &[]);
    }

    /// Reads all that has arrived, and says whether more may come.
    pub fn receive(&mut self) -> bool {
        let (mut chunk, mut space) = ([0; 4096], nix::cmsg_space!(UnixCredentials));
        loop {
            let mut into = [IoSliceMut::new(&mut chunk)];
            let message =
                match recvmsg::<()>(self.socket.as_raw_fd(), &mut into, Some(&mut space), MsgFlags::MSG_DONTWAIT) {
                    Ok(message) if message.bytes > 0 => message,
                    outcome => return matches!(outcome, Err(Errno::EAGAIN)),
                };
            if let Some(ControlMessageOwned::ScmCredentials(sender)) = message.cmsgs().into_iter().flatten().next() {
                self.sender = (sender.pid() > 0).then(|| Pid::from_raw(sender.pid()));
            }
            let count = message.bytes;
            self.received.extend(&chunk[..count]);
        }
    }
}

//! Sockets that a launcher has left open, and named by their numbers.

use nix::sys::socket::{UnixAddr, getsockname};
use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::{fmt, fs};

/// The inode tells the socket from another file that has taken its number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InheritedSocket {
    pub descriptor: RawFd,
    pub inode: u64,
}

impl InheritedSocket {
    /// `None` unless a socket is open under this number.
    pub fn at(descriptor: RawFd) -> Option<InheritedSocket> {
        let mut status = MaybeUninit::uninit();
        // SAFETY: `fstat` accepts any number, and fills `status` when it succeeds.
        let status = unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
        (status.st_mode & libc::S_IFMT == libc::S_IFSOCK)
            .then_some(InheritedSocket { descriptor, inode: status.st_ino })
    }

    /// As [`at`](Self::at), if the socket has come through exec and no one has claimed it.
    pub fn unclaimed_at(descriptor: RawFd) -> Option<InheritedSocket> {
        // SAFETY: the call accepts any number.
        InheritedSocket::at(descriptor).filter(|_| unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == 0)
    }

    pub fn is_open(self) -> bool {
        InheritedSocket::at(self.descriptor) == Some(self)
    }

    /// Keeps it from the programs that this process starts.
    pub fn claim(self) {
        if self.is_open() {
            // SAFETY: the call takes no pointer, and the socket was left for the MPI library.
            unsafe { libc::fcntl(self.descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }

    pub fn parse(text: &str) -> Option<InheritedSocket> {
        let (descriptor, inode) = text.split_once('/')?;
        Some(InheritedSocket { descriptor: descriptor.parse().ok()?, inode: inode.parse().ok()? })
    }
}

impl fmt::Display for InheritedSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.descriptor, self.inode)
    }
}

/// What follows the prefix in the abstract name of an open socket.
pub fn find_name(prefix: &str) -> Option<String> {
    fs::read_dir("/proc/self/fd").ok()?.flatten().find_map(|entry| {
        let address: UnixAddr = getsockname(entry.file_name().to_str()?.parse().ok()?).ok()?;
        Some(str::from_utf8(address.as_abstract()?).ok()?.strip_prefix(prefix)?.into())
    })
}

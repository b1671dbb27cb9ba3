//! Sockets that a launcher has left open, and named by their numbers.

use std::mem::MaybeUninit;
use std::os::fd::RawFd;

/// `None` unless a socket is open under this number.
pub fn socket_inode(descriptor: RawFd) -> Option<u64> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` accepts any number, and fills `status` when it succeeds.
    let status = unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    (status.st_mode & libc::S_IFMT == libc::S_IFSOCK).then_some(status.st_ino)
}

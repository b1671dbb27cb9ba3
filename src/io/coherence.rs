//! Which file systems keep the caches of their hosts coherent, and how to get past the caches of the others.
//!
//! An NFS client writes back whole pages, with its own stale copy of the bytes that another host has written. It also
//! trusts what it has cached of data, sizes and names for up to a minute. See "Data and metadata coherence" in nfs(5).

use super::amode::Direction;
use super::record_lock;
use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, FcntlArg, OFlag, PosixFadviseAdvice, fcntl, posix_fadvise};
use nix::sys::statfs::fstatfs;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

// The types that `statfs` gives. That of ext4 is also ext2's and ext3's.
const EXT4: u32 = 0x0000_ef53;
const XFS: u32 = 0x5846_5342;
const TMPFS: u32 = 0x0102_1994;
const OVERLAYFS: u32 = 0x794c_7630;

const LOCAL: &[u32] = &[
    EXT4,
    XFS,
    TMPFS,
    OVERLAYFS,
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xca45_1a4e, // bcachefs
    0xf2f5_2010, // F2FS
    0x3153_464a, // JFS
    0x0000_4d44, // FAT
    0x2011_bab0, // exFAT
    0x8584_58f6, // ramfs
    0x7371_7368, // SquashFS
    0xe0f5_e1e2, // EROFS
    0x0000_9660, // ISO 9660
];

/// These give all hosts POSIX semantics, by locks of their own.
const CLUSTER: &[u32] = &[
    0x0bd0_0bd0, // Lustre
    0x4750_4653, // GPFS
    0x00c3_6400, // CephFS
    0x0116_1970, // GFS2
    0x7461_636f, // OCFS2
];

/// These overwrite a block where it lies, so a page that once had room on the disk keeps it.
const IN_PLACE: &[u32] = &[EXT4, XFS, TMPFS, OVERLAYFS];

pub(super) fn overwrites_in_place(file: &File) -> io::Result<bool> {
    Ok(IN_PLACE.contains(&kind_of(file)?) && file.metadata()?.is_file())
}

fn kind_of(file: &File) -> io::Result<u32> {
    Ok(fstatfs(file)?.filesystem_type().0 as u32)
}

/// What makes the reads and writes of one descriptor coherent with those of other hosts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coherence {
    /// There is one page cache, in this host.
    Local,
    /// The file system sees to it.
    Cluster,
    /// `O_DIRECT`, which NFS allows at any alignment.
    Direct,
    /// Where direct I/O is refused, each access goes through [`with_empty_cache`].
    Flushed,
}

impl Coherence {
    pub fn establish(file: &File) -> io::Result<Coherence> {
        let kind = kind_of(file)?;
        Ok(if LOCAL.contains(&kind) || !file.metadata()?.is_file() {
            Coherence::Local
        } else if CLUSTER.contains(&kind) {
            Coherence::Cluster
        } else if set_direct(file, true).is_ok() {
            Coherence::Direct
        } else {
            Coherence::Flushed
        })
    }
}

pub(super) fn set_direct(file: &File, is_direct: bool) -> io::Result<()> {
    fcntl(file, FcntlArg::F_SETFL(if is_direct { OFlag::O_DIRECT } else { OFlag::empty() }))?;
    Ok(())
}

/// Runs an access that starts with nothing cached, and leaves nothing unwritten. Pages may be of any size, so the
/// whole file is locked meanwhile, if the file system has locks.
pub(super) fn with_empty_cache<T>(
    file: &File,
    direction: Direction,
    access: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let _lock = match record_lock::acquire(file, record_lock::WHOLE_FILE, direction) {
        Err(cause) if matches!(cause.raw_os_error(), Some(libc::ENOLCK | libc::ENOSYS | libc::EOPNOTSUPP)) => None,
        lock => Some(lock?),
    };
    posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
    current_size(file)?;
    let value = access()?;
    if direction == Direction::Write {
        file.sync_data()?;
    }
    Ok(value)
}

/// Asks the server, if there is one, which also renews this host's idea of the size.
pub(super) fn current_size(file: &File) -> io::Result<u64> {
    Ok(fetch_attributes(file, Path::new(""))?.stx_size)
}

/// Makes this host forget what it has cached of a name, if another host has changed its folder since.
pub(super) fn revalidate_name(path: &Path) {
    let Some(folder) = path.parent() else { return };
    if fetch_attributes(AT_FDCWD, folder).is_err() {
        // The folder itself may be new. If it is not there at all, the caller will find that out.
        revalidate_name(folder);
        let _ = fetch_attributes(AT_FDCWD, folder);
    }
}

fn fetch_attributes(base: impl AsFd, path: &Path) -> io::Result<libc::statx> {
    let (base, flags) = (base.as_fd().as_raw_fd(), libc::AT_STATX_FORCE_SYNC | libc::AT_EMPTY_PATH);
    let mut attributes = MaybeUninit::uninit();
    // SAFETY: the path is a C string, and there is room for the attributes.
    let fetch = |path: &std::ffi::CStr| unsafe {
        libc::statx(base, path.as_ptr(), flags, libc::STATX_SIZE, attributes.as_mut_ptr())
    };
    Errno::result(path.with_nix_path(fetch)?)?;
    // SAFETY: the call has filled them in.
    Ok(unsafe { attributes.assume_init() })
}

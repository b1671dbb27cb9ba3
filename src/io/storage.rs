//! The system calls on a file, with the standard's error classes.

use super::amode::{Amode, Direction};
use crate::datatype::Buffer;
use crate::error::{Class, Error, Result};
use crate::sys::interrupts::restarting;
use crate::sys::lock;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl, posix_fallocate};
use std::cell::Cell;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Other libraries choose a driver by such a prefix of the name, and programs pass them.
const DRIVER_PREFIXES: [&str; 7] = ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "beegfs:"];

pub(super) struct Storage {
    file: File,
    /// Absolute, since the program may change its directory before it closes the file.
    path: PathBuf,
    /// A range lock belongs to the descriptor, so it does not keep other threads out: the library lock must.
    holds_range: Cell<bool>,
}

fn without_prefix(name: &Path) -> &Path {
    let rest = DRIVER_PREFIXES.iter().find_map(|prefix| name.as_os_str().as_bytes().strip_prefix(prefix.as_bytes()));
    rest.map_or(name, |rest| Path::new(std::ffi::OsStr::from_bytes(rest)))
}

fn failure(doing: &str, path: &Path, cause: io::Error) -> Error {
    let class = match cause.kind() {
        ErrorKind::NotFound => Class::NoSuchFile,
        ErrorKind::PermissionDenied => Class::Access,
        ErrorKind::ReadOnlyFilesystem => Class::ReadOnly,
        ErrorKind::AlreadyExists => Class::FileExists,
        ErrorKind::StorageFull | ErrorKind::FileTooLarge => Class::NoSpace,
        ErrorKind::QuotaExceeded => Class::Quota,
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => Class::FileInUse,
        ErrorKind::InvalidFilename | ErrorKind::IsADirectory | ErrorKind::NotADirectory => Class::BadFile,
        ErrorKind::OutOfMemory => Class::NoMem,
        _ if cause.raw_os_error() == Some(libc::ELOOP) => Class::BadFile,
        _ => Class::Io,
    };
    Error::new(class, format_args!("cannot {doing} {path:?}: {cause}"))
}

pub fn delete(name: &Path) -> Result<()> {
    std::fs::remove_file(without_prefix(name)).map_err(|cause| failure("delete", name, cause))
}

impl Storage {
    pub fn open(name: &Path, amode: Amode, permissions: u32) -> Result<Storage> {
        let open = || {
            let name = without_prefix(name);
            let file = OpenOptions::new()
                .read(!amode.contains(Amode::WRONLY))
                .write(!amode.contains(Amode::RDONLY))
                .create(amode.contains(Amode::CREATE))
                .create_new(amode.contains(Amode::CREATE | Amode::EXCL))
                .mode(permissions)
                .open(name)?;
            if file.metadata()?.is_dir() {
                return Err(Errno::EISDIR.into());
            }
            Ok(Storage { file, path: std::path::absolute(name)?, holds_range: Cell::new(false) })
        };
        open().map_err(|cause| failure("open", name, cause))
    }

    /// Lets other threads into the library meanwhile.
    fn call<T>(&self, doing: &str, call: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let outcome = if self.holds_range.get() { call(&self.file) } else { lock::released(|| call(&self.file)) };
        outcome.map_err(|cause| failure(doing, &self.path, cause))
    }

    /// Fills a contiguous buffer, as far as the end of the file. Returns how far that is.
    pub fn read(&self, at: u64, into: &Buffer) -> Result<usize> {
        // SAFETY: only the kernel looks at the memory through this slice.
        let (bytes, mut done) = (unsafe { into.as_bytes() }, 0);
        while done < bytes.len() {
            let rest = &mut bytes[done..];
            match self.call("read", |file| restarting(|| nix::sys::uio::pread(file, rest, at as i64 + done as i64)))? {
                0 => break,
                more => done += more,
            }
        }
        Ok(done)
    }

    /// Writes all of a nonempty contiguous buffer, or fails.
    pub fn write(&self, at: u64, from: &Buffer) -> Result<()> {
        // SAFETY: only the kernel looks at the memory through this slice.
        let bytes = unsafe { std::slice::from_raw_parts(from.address(), from.len()) };
        self.call("write", |file| file.write_all_at(bytes, at))
    }

    /// Keeps conflicting accesses of other processes out of a nonempty range while `access` runs.
    pub fn locked<T>(&self, range: Range<u64>, direction: Direction, access: impl FnOnce() -> Result<T>) -> Result<T> {
        let set = |kind: i32| {
            let (l_start, l_len) = (range.start as i64, (range.end - range.start) as i64);
            let lock = libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
            self.call("lock", |file| restarting(|| fcntl(file, FcntlArg::F_OFD_SETLKW(&lock))))
        };
        self.holds_range.set(true);
        let outcome =
            set(if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK }).and_then(|_| access());
        let unlocked = set(libc::F_UNLCK);
        self.holds_range.set(false);
        outcome.and_then(|value| unlocked.map(|_| value))
    }

    pub fn size(&self) -> Result<u64> {
        self.call("measure", |file| Ok(file.metadata()?.len()))
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        self.call("resize", |file| file.set_len(size))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        match size {
            0 => Ok(()),
            _ => self.call("preallocate", |file| restarting(|| posix_fallocate(file, 0, size as i64))),
        }
    }

    pub fn sync(&self) -> Result<()> {
        self.call("sync", File::sync_data)
    }

    /// Sends a network file system what it has cached, and learns of failures, as closing any descriptor does.
    pub fn flush(&self) -> Result<()> {
        self.call("close", |file| Ok(nix::unistd::close(file.try_clone()?)?))
    }

    pub fn delete(&self) -> Result<()> {
        delete(&self.path)
    }
}

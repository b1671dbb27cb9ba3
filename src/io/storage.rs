//! The system calls on a file, with the standard's error classes.

use super::aio;
use super::amode::{Amode, Direction};
use super::coherence::{self, Coherence};
use super::mapping::Mapping;
use super::record_lock;
use super::run::Run;
use crate::datatype::Buffer;
use crate::error::{Class, Error, Result};
use crate::sys::interrupts::restarting;
use crate::sys::lock;
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

/// Other libraries choose a driver by such a prefix of the name, and programs pass them.
const DRIVER_PREFIXES: [&str; 8] = ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:", "beegfs:"];
/// Where space can only be reserved by writing, so many zeros are written at a time.
const ZEROS_PER_WRITE: usize = 1 << 20;

/// The file's worker uses it too, from outside the library.
pub(super) struct Storage {
    /// Absolute, since the program may change its directory before it closes the file.
    path: PathBuf,
    state: Mutex<State>,
    /// Held for an access that is [flushed](Coherence::Flushed), whose record lock keeps no thread out.
    flushing: Mutex<()>,
}

struct State {
    /// Until it is closed.
    file: Option<Arc<File>>,
    coherence: Coherence,
    may_be_mapped: bool,
    mapping: Option<Arc<Mapping>>,
}

/// Lets other threads into the library meanwhile.
fn outside<T>(call: impl FnOnce() -> T) -> T {
    if lock::is_inside() { lock::released(call) } else { call() }
}

fn without_prefix(name: &Path) -> &Path {
    let bytes = name.as_os_str().as_bytes();
    let is_given = |prefix: &[u8]| bytes.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    let prefix = DRIVER_PREFIXES.into_iter().find(|prefix| is_given(prefix.as_bytes())).unwrap_or_default();
    Path::new(std::ffi::OsStr::from_bytes(&bytes[prefix.len()..]))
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
    let path = without_prefix(name);
    coherence::revalidate_name(path);
    std::fs::remove_file(path).map_err(|cause| failure("delete", name, cause))
}

impl Storage {
    pub fn open(name: &Path, amode: Amode, permissions: u32) -> Result<Storage> {
        let open = || {
            let name = without_prefix(name);
            coherence::revalidate_name(name);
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
            let (coherence, may_be_mapped) = (Coherence::establish(&file)?, coherence::overwrites_in_place(&file)?);
            let state = Mutex::new(State { file: Some(Arc::new(file)), coherence, may_be_mapped, mapping: None });
            Ok(Storage { path: std::path::absolute(name)?, state, flushing: Mutex::new(()) })
        };
        open().map_err(|cause| failure("open", name, cause))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn coherence(&self) -> Coherence {
        self.state().coherence
    }

    pub fn is_local(&self) -> bool {
        self.coherence() == Coherence::Local
    }

    fn with_file<T>(&self, doing: &str, call: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let file = self.state().file.clone().ok_or(Errno::EBADF.into());
        file.and_then(|file| call(&file)).map_err(|cause| failure(doing, &self.path, cause))
    }

    fn call<T>(&self, doing: &str, call: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        self.with_file(doing, |file| outside(|| call(file)))
    }

    /// Reads or writes, coherently with other hosts. `transfer` may be repeated.
    fn transfer<T>(&self, direction: Direction, mut transfer: impl FnMut(&File) -> io::Result<T>) -> Result<T> {
        let doing = if direction == Direction::Read { "read" } else { "write" };
        match self.coherence() {
            Coherence::Local | Coherence::Cluster => return self.call(doing, transfer),
            Coherence::Direct => match self.call(doing, |file| Ok(transfer(file)))? {
                // This file system wants direct I/O to be aligned.
                Err(cause) if cause.raw_os_error() == Some(libc::EINVAL) => {
                    self.with_file(doing, |file| coherence::set_direct(file, false))?;
                    self.state().coherence = Coherence::Flushed;
                }
                outcome => return outcome.map_err(|cause| failure(doing, &self.path, cause)),
            },
            Coherence::Flushed => {}
        }
        self.call(doing, |file| {
            let _alone = self.flushing.lock();
            coherence::with_empty_cache(file, direction, || transfer(file))
        })
    }

    /// Fills a contiguous buffer, as far as the end of the file. Returns how far that is.
    pub fn read(&self, at: u64, into: &Buffer) -> Result<usize> {
        // SAFETY: only the kernel looks at the memory through this slice.
        let (bytes, mut done) = (unsafe { into.as_bytes() }, 0);
        // Under FUSE, even a direct read ends at the size that this host has cached.
        let mut may_have_grown = self.coherence() == Coherence::Direct;
        while done < bytes.len() {
            let (rest, at) = (&mut bytes[done..], at + done as u64);
            match self.transfer(Direction::Read, |file| restarting(|| file.read_at(rest, at)))? {
                0 if std::mem::take(&mut may_have_grown) && self.size()? > at => {}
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
        self.transfer(Direction::Write, |file| file.write_all_at(bytes, at))
    }

    /// See [`aio::move_runs`].
    pub unsafe fn move_batch(&self, direction: Direction, runs: &[Run]) -> Result<usize> {
        // SAFETY: passed on from the caller.
        self.transfer(direction, |file| Ok(unsafe { aio::move_runs(file, direction, runs) }))
    }

    pub fn may_be_mapped(&self) -> bool {
        self.state().may_be_mapped
    }

    /// Says whether that has worked. If not, system calls will either do it or say why they cannot.
    ///
    /// # Safety
    /// The runs must ascend within the [longest span](super::mapping::LONGEST_SPAN), and have valid memory.
    pub unsafe fn write_mapped(&self, runs: &[Run]) -> bool {
        let kept = self.state().mapping.clone().filter(|mapping| mapping.covers(runs));
        let write = |file: &File| {
            let mapping = kept.map_or_else(|| Mapping::around(file, runs[0].at).map(Arc::new), Ok)?;
            // SAFETY: passed on from the caller.
            unsafe { mapping.write(runs) }.and(Ok(mapping))
        };
        let (mapping, mut state) = (self.call("map", write).ok(), self.state());
        (state.may_be_mapped, state.mapping) = (mapping.is_some(), mapping);
        state.may_be_mapped
    }

    /// Keeps conflicting accesses of this host's other processes out of a nonempty range while `access` runs. The
    /// threads of this one must take turns.
    pub fn locked<T>(&self, range: Range<u64>, direction: Direction, access: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_file("lock", |file| {
            let _lock = outside(|| record_lock::acquire(file, range, direction))?;
            Ok(access())
        })?
    }

    pub fn size(&self) -> Result<u64> {
        self.call("measure", coherence::current_size)
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        // NFS skips a truncation to the size that it has cached.
        self.size()?;
        self.call("resize", |file| file.set_len(size))
    }

    /// The C library's stand-in for `fallocate` would write single bytes, over what other hosts have appended.
    pub fn preallocate(&self, size: u64) -> Result<()> {
        let reserve = |file: &File| match restarting(|| fallocate(file, FallocateFlags::empty(), 0, size as i64)) {
            Err(cause) if cause.raw_os_error() == Some(libc::EOPNOTSUPP) => Ok(false),
            outcome => outcome.map(|()| true),
        };
        if size == 0 || self.call("preallocate", reserve)? {
            return Ok(());
        }
        let zeros = Buffer::scratch(ZEROS_PER_WRITE)?;
        zeros.fill(0);
        let mut starts = (self.size()?..size).step_by(ZEROS_PER_WRITE);
        starts.try_for_each(|at| self.write(at, &zeros.slice(0, ZEROS_PER_WRITE.min((size - at) as usize))))
    }

    pub fn sync(&self) -> Result<()> {
        self.call("sync", File::sync_data)
    }

    /// A network file system may report a failed write only now.
    pub fn close(&self) -> Result<()> {
        self.state().mapping = None;
        let Some(file) = self.state().file.take().and_then(Arc::into_inner) else { return Ok(()) };
        lock::released(|| nix::unistd::close(file)).map_err(|cause| failure("close", &self.path, cause.into()))
    }

    pub fn delete(&self) -> Result<()> {
        delete(&self.path)
    }

    /// For when another host has deleted the file.
    pub fn revalidate_name(&self) {
        coherence::revalidate_name(&self.path);
    }
}

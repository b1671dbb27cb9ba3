//! Loading libfabric, and keeping it from changing the program's signal handlers and allocator.

use super::bindings::*;
use crate::error::{Doing, Error, Result};
use crate::sys::interrupts::action_of;
use crate::{ensure, error};
use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use nix::sys::signal::{SigSet, SigmaskHow};
use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};

const NAME: &str = "libfabric.so.1";

/// The exported functions. The library stays loaded.
#[derive(Clone, Copy)]
pub struct Library {
    pub version: unsafe extern "C" fn() -> u32,
    pub dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub getinfo: unsafe extern "C" fn(u32, Opaque, Opaque, u64, *const fi_info, *mut *mut fi_info) -> c_int,
    pub fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, Opaque) -> c_int,
    open: unsafe extern "C" fn(u32, *const c_char, Opaque, usize, u64, *mut *mut fid, Opaque) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    /// To be called within [`keeping_signals`].
    pub fn load() -> Result<Library> {
        let library = Library::find_functions().map_err(|cause| error!(Other, "cannot load libfabric: {cause}"))?;
        // SAFETY: it has no preconditions.
        ensure!(unsafe { (library.version)() } >= API_VERSION, Other, "{NAME} is older than 1.15");
        library.disable_registration_cache().map(|()| library)
    }

    fn find_functions() -> std::result::Result<Library, libloading::Error> {
        // SAFETY: the signatures are those of `fabric.h`, and the caller undoes what the initializers do to signals.
        unsafe {
            let library = ManuallyDrop::new(unix::Library::open(Some(NAME), RTLD_NOW | RTLD_LOCAL)?);
            Ok(Library {
                version: *library.get(b"fi_version")?,
                dupinfo: *library.get(b"fi_dupinfo")?,
                freeinfo: *library.get(b"fi_freeinfo")?,
                getinfo: *library.get(b"fi_getinfo")?,
                fabric: *library.get(b"fi_fabric")?,
                open: *library.get(b"fi_open")?,
                strerror: *library.get(b"fi_strerror")?,
            })
        }
    }

    /// To learn of freed memory, libfabric's cache patches the code of `munmap` and its kin, or uses `userfaultfd`.
    /// A monitor of ours takes their place. It declines to start, so providers do without the cache.
    fn disable_registration_cache(&self) -> Result<()> {
        extern "C" fn start(_: Opaque) -> c_int {
            -FI_ENOSYS
        }
        extern "C" fn stop(_: Opaque) {}
        extern "C" fn subscribe(_: Opaque, _: Opaque, _: usize) -> c_int {
            -FI_ENOSYS
        }
        extern "C" fn unsubscribe(_: Opaque, _: Opaque, _: usize) {}
        extern "C" fn valid(_: Opaque, _: Opaque, _: usize) -> bool {
            false
        }
        static OPS: fi_ops_mem_monitor =
            fi_ops_mem_monitor { size: size_of::<fi_ops_mem_monitor>(), start, stop, subscribe, unsubscribe, valid };

        let fid = fid { fclass: FI_CLASS_MEM_MONITOR, context: null_mut(), ops: null() };
        let monitor = Box::into_raw(Box::new(fid_mem_monitor { fid, export_ops: &OPS, import_ops: 0 }));
        let mut cache = null_mut();
        // SAFETY: this is `fi_import` of `fi_ext.h`, with a monitor that is never freed.
        let status = unsafe {
            let status = (self.open)(API_VERSION, c"mr_cache".as_ptr(), null_mut(), 0, 0, &mut cache, null_mut());
            self.check("fi_open", status)?;
            let status = ((*(*cache).ops).bind)(cache, monitor.cast(), 0);
            ((*(*cache).ops).close)(cache);
            status
        };
        // If the program uses libfabric itself, its monitor is running already.
        if status == -libc::EBUSY { Ok(()) } else { self.check("fi_import", status) }
    }

    pub fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status < 0 { Err(self.failure(call, -status)) } else { Ok(()) }
    }

    #[cold]
    pub fn failure(&self, call: &str, code: c_int) -> Error {
        // SAFETY: it gives a string for any code.
        error!(Other, "{call}: {}", unsafe { CStr::from_ptr((self.strerror)(code)) }.to_string_lossy())
    }
}

/// Runs `body` with all signals blocked, which its threads inherit, and then puts the handlers back. The PSM libraries
/// that libfabric links take over `SIGSEGV`, `SIGINT` and others as they load.
pub fn keeping_signals<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).doing("blocking signals")?;
    let before: Vec<_> = (1..=libc::SIGRTMAX()).map(|signal| (signal, action_of(signal))).collect();
    let result = body();
    for (signal, action) in before.iter().filter(|(signal, old)| action_of(*signal).sa_sigaction != old.sa_sigaction) {
        // SAFETY: it was this signal's action a moment ago.
        unsafe { libc::sigaction(*signal, action, null_mut()) };
    }
    mask.thread_set_mask().doing("unblocking signals")?;
    result
}

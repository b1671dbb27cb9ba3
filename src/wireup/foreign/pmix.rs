//! PMIx, as Open MPI's launchers and `srun --mpi=pmix` serve it, through the system's client library.
//!
//! The types and constants are those of the PMIx standard's ABI.

use crate::error::Result;
use crate::sys::stdio;
use crate::wireup::launcher::{Identity, Launcher};
use crate::{ensure, error};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::Arc;

const LIBRARY: &str = "libpmix.so.2";
const WHOLE_JOB: u32 = u32::MAX - 1;
const SCOPE_GLOBAL: u8 = 3;
const TYPE_BOOL: u16 = 1;
const TYPE_UINT32: u16 = 14;
const TYPE_BYTES: u16 = 27;

#[repr(C)]
#[derive(Clone, Copy)]
struct Process {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    bytes: Bytes,
    largest_member: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Bytes {
    start: *mut u8,
    len: usize,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

macro_rules! functions {
    ($($field:ident = $symbol:ident($($parameter:ty),*) -> $result:ty;)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Functions {
            /// The library stays loaded, since it runs a thread.
            fn load() -> std::result::Result<Functions, libloading::Error> {
                // SAFETY: the library's initializers are harmless, and the signatures are those of `pmix.h`.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(Library::open(Some(LIBRARY), RTLD_NOW | RTLD_LOCAL)?);
                    Ok(Functions { $($field: *library.get(stringify!($symbol).as_bytes())?,)* })
                }
            }
        }
    };
}

functions! {
    init = PMIx_Init(*mut Process, *const Info, usize) -> c_int;
    finalize = PMIx_Finalize(*const Info, usize) -> c_int;
    abort = PMIx_Abort(c_int, *const c_char, *const Process, usize) -> c_int;
    put = PMIx_Put(u8, *const c_char, *const Value) -> c_int;
    commit = PMIx_Commit() -> c_int;
    fence = PMIx_Fence(*const Process, usize, *const Info, usize) -> c_int;
    get = PMIx_Get(*const Process, *const c_char, *const Info, usize, *mut *mut Value) -> c_int;
    error_string = PMIx_Error_string(c_int) -> *const c_char;
}

pub struct Pmix {
    functions: Functions,
    me: Process,
}

impl Pmix {
    pub fn connect() -> Result<(Arc<dyn Launcher>, Identity)> {
        let functions = Functions::load()
            .map_err(|cause| error!(Other, "the launcher speaks PMIx, whose client library did not load: {cause}"))?;
        let mut pmix = Pmix { functions, me: Process { namespace: [0; 256], rank: 0 } };
        // SAFETY: `me` is a place for the answer, and no directives are passed.
        let status = unsafe { (pmix.functions.init)(&mut pmix.me, null(), 0) };
        pmix.check(status, "PMIx_Init")?;
        let (rank, size) = (pmix.me.rank, pmix.number(WHOLE_JOB, c"pmix.job.size")?);
        let appnum = pmix.number(rank, c"pmix.appnum").unwrap_or(0);
        let universe_size = pmix.number(WHOLE_JOB, c"pmix.univ.size").unwrap_or(0).max(size);
        Ok((Arc::new(pmix), Identity { rank, size, appnum, universe_size }))
    }

    fn check(&self, status: c_int, call: impl std::fmt::Display) -> Result<()> {
        // SAFETY: the library gives a static string for any status.
        let name = || unsafe { CStr::from_ptr((self.functions.error_string)(status)) }.to_string_lossy();
        ensure!(status == 0, Other, "talking to the launcher: {call} failed with {}", name());
        Ok(())
    }

    /// Whatever the value points to is the caller's to free.
    fn get(&self, rank: u32, key: &CStr, kind: u16) -> Result<Data> {
        let mut found = null_mut();
        // SAFETY: all pointers are valid for the call.
        let status = unsafe { (self.functions.get)(&Process { rank, ..self.me }, key.as_ptr(), null(), 0, &mut found) };
        self.check(status, format_args!("PMIx_Get of {key:?}"))?;
        // SAFETY: on success the library has allocated a value with `malloc`.
        let value = unsafe { found.read() };
        // SAFETY: as above.
        unsafe { libc::free(found.cast()) };
        ensure!(value.kind == kind, Other, "the launcher's {key:?} has PMIx type {}, not {kind}", value.kind);
        Ok(value.data)
    }

    fn number(&self, rank: u32, key: &CStr) -> Result<u32> {
        // SAFETY: `get` has checked the type.
        self.get(rank, key, TYPE_UINT32).map(|data| unsafe { data.number })
    }
}

fn own_key(key: &str) -> CString {
    CString::new(format!("starling.{key}")).expect("keys are plain words")
}

impl Launcher for Pmix {
    fn publish(&self, key: &str, value: &[u8]) -> Result<()> {
        let bytes = Bytes { start: value.as_ptr().cast_mut(), len: value.len() };
        let value = Value { kind: TYPE_BYTES, data: Data { bytes } };
        // SAFETY: the library copies the key and the bytes, and changes neither.
        self.check(unsafe { (self.functions.put)(SCOPE_GLOBAL, own_key(key).as_ptr(), &value) }, "PMIx_Put")?;
        // SAFETY: the library is initialized.
        self.check(unsafe { (self.functions.commit)() }, "PMIx_Commit")
    }

    fn fence(&self) -> Result<()> {
        const COLLECT: &[u8] = b"pmix.collect";
        let mut collect = Info { key: [0; 512], flags: 0, value: Value { kind: TYPE_BOOL, data: Data { flag: true } } };
        collect.key[..COLLECT.len()].copy_from_slice(COLLECT);
        // SAFETY: each pointer is to one element.
        self.check(
            unsafe { (self.functions.fence)(&Process { rank: WHOLE_JOB, ..self.me }, 1, &collect, 1) },
            "PMIx_Fence",
        )
    }

    fn lookup(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        let data = self.get(rank, &own_key(key), TYPE_BYTES)?;
        // SAFETY: `get` has checked the type; the bytes come from `malloc`, and are null only if there are none.
        unsafe {
            let Bytes { start, len } = data.bytes;
            let value = if len == 0 { Vec::new() } else { std::slice::from_raw_parts(start, len).to_vec() };
            libc::free(start.cast());
            Ok(value)
        }
    }

    fn abort(&self, code: i32, message: &str) {
        stdio::complain(message);
        stdio::await_reading();
        // SAFETY: no list of processes means the whole job.
        unsafe { (self.functions.abort)(code, c"a rank aborted".as_ptr(), null(), 0) };
    }

    fn set_active(&self, active: bool) -> Result<()> {
        let mut me = self.me;
        // SAFETY: the two calls alternate, `me` is a place for the answer, and no directives are passed.
        let status = unsafe {
            if active { (self.functions.init)(&mut me, null(), 0) } else { (self.functions.finalize)(null(), 0) }
        };
        self.check(status, if active { "PMIx_Init" } else { "PMIx_Finalize" })
    }
}

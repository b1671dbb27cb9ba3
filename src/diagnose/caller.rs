//! Finds on the stack which procedure the program is in, and where it called it. So calls need keep no record of that.

use super::labels::{Call, PythonLine, Site};
use crate::sys::stack::Walker;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;

/// From `<dlfcn.h>`.
const RTLD_DL_LINKMAP: c_int = 2;

/// The public start of `struct link_map`, from `<link.h>`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    /// Empty for the executable.
    path: *const c_char,
}

#[derive(Default)]
struct Frame {
    procedure: Option<String>,
    site: Option<Site>,
}

/// A call by its return addresses, which are cheaper to compare than its labels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallAddresses {
    procedure: usize,
    caller: usize,
}

/// Remembers the frames that it has seen, since the loader searches its symbols one by one.
#[derive(Default)]
pub struct Unwinder {
    frames: RefCell<FxHashMap<usize, Frame>>,
    walker: RefCell<Walker>,
}

impl Unwinder {
    /// The innermost call.
    pub fn current_call(&self, python: Option<PythonLine>) -> Call {
        self.call_at(self.current_addresses(""), python)
    }

    /// It is quicker if each procedure gives its `name`.
    pub fn current_addresses(&self, name: &'static str) -> Option<CallAddresses> {
        let mut frames = self.frames.borrow_mut();
        self.walker.borrow_mut().find(name, |procedure: &mut Option<usize>, address| {
            // A return address may belong to the next line already.
            let look_up = || Frame::at(std::ptr::without_provenance(address.wrapping_sub(1)));
            // Procedures that called the innermost directly, as a profiling layer does, count as part of it.
            if frames.entry(address).or_insert_with(look_up).procedure.is_some() {
                procedure.get_or_insert(address);
                return None;
            }
            Some(CallAddresses { procedure: (*procedure)?, caller: address })
        })
    }

    pub fn call_at(&self, addresses: Option<CallAddresses>, python: Option<PythonLine>) -> Call {
        let frames = self.frames.borrow();
        let name = addresses.and_then(|it| frames[&it.procedure].procedure.clone());
        let site = addresses.and_then(|it| frames[&it.caller].site.clone());
        // mpi4py's generated code means nothing to its user.
        let is_binding = |site: &Site| python.is_some() && site.object.to_string_lossy().contains("/mpi4py/MPI.");
        Call { name: name.unwrap_or_else(|| "an MPI call".into()), site: site.filter(|site| !is_binding(site)), python }
    }
}

impl Frame {
    fn at(address: *const c_void) -> Frame {
        let (mut info, mut map) = (MaybeUninit::<libc::Dl_info>::uninit(), std::ptr::null_mut());
        // SAFETY: on success both are filled in, with pointers that last while the object has a frame on our stack.
        let (symbol, path, bias) = unsafe {
            if libc::dladdr1(address, info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP) == 0 {
                return Frame::default();
            }
            let (symbol, map) = (info.assume_init().dli_sname, &*map.cast::<LinkMap>());
            ((!symbol.is_null()).then(|| CStr::from_ptr(symbol)), CStr::from_ptr(map.path), map.bias)
        };
        let object = match path.to_bytes() {
            [] => std::env::current_exe(),
            path => std::path::absolute(OsStr::from_bytes(path)),
        };
        Frame {
            procedure: symbol.and_then(|symbol| procedure_named(&symbol.to_string_lossy())),
            site: object.ok().map(|object| Site { object: object.into(), address: (address.addr() - bias) as u64 }),
        }
    }
}

/// The standard's name for an entry point of any language.
fn procedure_named(symbol: &str) -> Option<String> {
    let symbol = symbol.to_ascii_lowercase();
    let name = symbol.strip_prefix('p').unwrap_or(&symbol);
    let name = ["mpi_", "mpix_", "mpir_"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    let name = name.split("_f08").next()?.trim_end_matches('_');
    let (initial, rest) = name.split_at_checked(1)?;
    Some(format!("MPI_{}{rest}", initial.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::procedure_named;

    #[test]
    fn every_spelling_gives_the_standard_name() {
        for symbol in ["MPI_Comm_dup", "PMPI_Comm_dup", "mpi_comm_dup_", "PMPI_COMM_DUP", "mpi_comm_dup_f08_"] {
            assert_eq!(procedure_named(symbol).as_deref(), Some("MPI_Comm_dup"));
        }
        assert_eq!(procedure_named("main"), None);
    }
}

//! Finds on the stack which procedure the program is in, and where it called it. So calls need keep no record of that.

use super::labels::{Call, Site};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;

/// Enough to get out of an unoptimized build of the library.
const DEPTH: usize = 64;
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

/// Remembers the frames that it has seen, since the loader searches its symbols one by one.
#[derive(Default)]
pub struct Unwinder(RefCell<HashMap<usize, Frame>>);

impl Unwinder {
    /// The innermost call. Procedures that called it directly, as a profiling layer does, count as part of it.
    pub fn current_call(&self) -> Call {
        let mut stack = [std::ptr::null_mut(); DEPTH];
        // SAFETY: it writes at most `DEPTH` addresses.
        let depth = unsafe { libc::backtrace(stack.as_mut_ptr(), DEPTH as c_int) };
        let mut frames = self.0.borrow_mut();
        let mut name = None;
        for &address in &stack[..depth as usize] {
            // A return address may belong to the next line already.
            let frame = frames.entry(address.addr()).or_insert_with(|| Frame::at(address.wrapping_byte_sub(1)));
            match (&frame.procedure, name) {
                (None, Some(name)) => return Call { name, site: frame.site.clone() },
                (procedure, inner) => name = inner.or_else(|| procedure.clone()),
            }
        }
        Call { name: name.unwrap_or_else(|| "an MPI call".into()), site: None }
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

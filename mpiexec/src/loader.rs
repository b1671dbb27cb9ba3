//! Makes a program load our libraries, whichever MPI it was linked with.
//!
//! The work is done by `redirect.c`, inside the dynamic loader. That reaches what no search path can: an RPATH, a
//! library opened by its full name, a wrapper that sets `LD_LIBRARY_PATH`.

use crate::binary;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use starling::wireup::protocol::App;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const REDIRECTOR: &str = "libstarling_redirect.so";
const STANDARD_LIBRARY: &str = "libmpi_abi.so.1";
/// Bytes of static thread-local storage to reserve. Each thread pays for them out of its stack.
const USUAL_TLS: usize = 8 << 10;
/// GCC's ThreadSanitizer has 767 KiB, and its LeakSanitizer 55.
const SANITIZER_TLS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Abi {
    /// Whichever library the program asks for, it gets ours of that name.
    #[default]
    Auto,
    /// As above, and this one is loaded first.
    Standard,
    OpenMpi,
    Mpich,
    /// The loader is left alone.
    None,
}

impl Abi {
    pub const NAMES: [(&str, Abi); 5] = [
        ("auto", Abi::Auto),
        ("standard", Abi::Standard),
        ("openmpi", Abi::OpenMpi),
        ("mpich", Abi::Mpich),
        ("none", Abi::None),
    ];

    pub fn library(self) -> Option<&'static str> {
        match self {
            Abi::Standard => Some(STANDARD_LIBRARY),
            Abi::OpenMpi => Some("libmpi.so.40"),
            Abi::Mpich => Some("libmpi.so.12"),
            Abi::Auto | Abi::None => None,
        }
    }
}

pub fn libraries() -> Result<PathBuf> {
    let mpiexec = std::env::current_exe().context("finding our own installation")?;
    Ok(mpiexec.ancestors().nth(2).unwrap_or(Path::new("/")).join("lib"))
}

/// The variables to set for the app, whose program is the file `program` and whose ranks start in `directory`.
pub fn variables(abi: Abi, app: &App, program: &Path, directory: &Path) -> Result<Vec<(&'static str, OsString)>> {
    let libraries = libraries()?;
    let library_path = app.variable("LD_LIBRARY_PATH");
    if abi == Abi::None || abi == Abi::Auto && finds_us_unaided(program, &libraries, library_path.as_deref()) {
        return Ok(Vec::new());
    }
    ensure!(
        !uses_cxx_bindings(program),
        "{} uses Open MPI's C++ bindings (MPI::...), which MPI 3.0 removed and Starling MPI does not have",
        program.display()
    );
    let has_colon = libraries.as_os_str().as_bytes().contains(&b':');
    ensure!(!has_colon, "the dynamic loader cannot use {}, whose name has a colon", libraries.display());
    let prepend = |name: &'static str, item: &OsStr| {
        let old = app.variable(name).unwrap_or_default();
        let rest = old.as_bytes().split(|&byte| byte == b':').map(OsStr::from_bytes);
        let items: Vec<&OsStr> =
            [item].into_iter().chain(rest.filter(|other| !other.is_empty() && *other != item)).collect();
        (name, items.join(OsStr::new(":")))
    };
    let mut variables = vec![prepend("LD_AUDIT", libraries.join(REDIRECTOR).as_os_str())];
    // Under an auditor, glibc sizes static thread-local storage before it has seen the program's libraries.
    // Under a tool or a script, the MPI program is often among the arguments.
    let arguments = app.arguments.iter().map(|argument| directory.join(argument)).filter(|file| file.is_file());
    let is_sanitized = |file: PathBuf| binary::needed(&file).iter().flatten().any(|name| is_sanitizer(name));
    let mut preloads = app.arguments.iter().cloned().chain(app.variable("LD_PRELOAD"));
    let has_sanitizer = [program.into()].into_iter().chain(arguments).any(is_sanitized)
        || preloads.any(|word| is_sanitizer(&word.to_string_lossy()));
    let reserve = if has_sanitizer { SANITIZER_TLS } else { USUAL_TLS };
    variables.push(prepend("GLIBC_TUNABLES", format!("glibc.rtld.optional_static_tls={reserve}").as_ref()));
    if app.variable("VALGRIND_OPTS").is_none() {
        // What glibc frees at exit for valgrind's sake includes, under an auditor, memory that malloc never gave.
        variables.push(("VALGRIND_OPTS", "--run-libc-freeres=no".into()));
    }
    if let Some(library) = abi.library() {
        ensure!(libraries.join(library).exists(), "{library} is not installed in {}", libraries.display());
        // By name, since this list cannot hold a path with a space.
        variables.push(prepend("LD_PRELOAD", library.as_ref()));
        // AddressSanitizer refuses to come second, lest its functions be replaced. Ours replaces none.
        variables.push(prepend("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
    }
    Ok(variables)
}

fn is_sanitizer(library: &str) -> bool {
    ["libtsan.so", "liblsan.so"].iter().any(|name| library.contains(name))
}

/// True of what our `mpicc` has built, which then starts with no help and at no cost.
fn finds_us_unaided(program: &Path, libraries: &Path, library_path: Option<&OsStr>) -> bool {
    let identity = |file: PathBuf| file.metadata().ok().map(|it| (it.dev(), it.ino()));
    let places = binary::search_path(program, STANDARD_LIBRARY, library_path).unwrap_or_default();
    let first = places.iter().find_map(|place| identity(place.join(STANDARD_LIBRARY)));
    first.is_some() && first == identity(libraries.join(STANDARD_LIBRARY))
}

/// Whether a program needs more of `libmpi_cxx` than one that only includes `mpi.h`, whose inline functions are weak.
/// The loader would name a mangled symbol.
fn uses_cxx_bindings(program: &Path) -> bool {
    const PROVIDED: [&str; 3] = ["_ZN3MPI4CommC2Ev", "_ZN3MPI8Datatype4FreeEv", "_ZN3MPI3Win4FreeEv"];
    const OF_OPEN_MPI: &str = "ompi_mpi_cxx_op_intercept";
    let is_missing = |name: &str| name.starts_with("_ZN3MPI") && !PROVIDED.contains(&name);
    let names = binary::strong_symbols(program, |name| is_missing(name) || name == OF_OPEN_MPI).unwrap_or_default();
    names.iter().any(|name| is_missing(name)) && names.iter().any(|name| name == OF_OPEN_MPI)
}

//! Tells a process that it has two MPI libraries. It usually crashes soon after, far from the cause.

use starling::sys::loader::{self, Object};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Once;

/// The other library may get every call, so this cannot wait for `MPI_Init`.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = warn_of_second_library;

pub extern "C" fn warn_of_second_library() {
    static WARNED: Once = Once::new();
    let objects = loader::objects();
    let libraries: Vec<&Path> = objects.iter().map(Object::path).filter(|path| is_mpi_library(path)).collect();
    // Our libmpich.so.12 is only another name for its neighbour.
    let is_stand_in = |library: &Path| {
        let neighbour = || library.with_file_name("libmpi.so.12").canonicalize().ok();
        library.ends_with("libmpich.so.12") && libraries.iter().any(|other| other.canonicalize().ok() == neighbour())
    };
    if libraries.iter().filter(|library| !is_stand_in(library)).count() > 1 {
        let names = libraries.iter().map(|library| library.display().to_string()).collect::<Vec<_>>().join(", ");
        WARNED.call_once(|| {
            eprintln!(
                "Starling MPI: this process has loaded more than one MPI library: {names}. \
                 Their handles do not mix; build all its parts for the same one."
            );
        });
    }
}

fn is_mpi_library(path: &Path) -> bool {
    let file = path.file_name().unwrap_or_default().as_bytes();
    // Python wheels rename the libraries that they carry, as in libmpi-1a2b3c4d.so.12.
    ["libmpi.so", "libmpich.so", "libmpi_abi.so", "libmpi-"].iter().any(|start| file.starts_with(start.as_bytes()))
}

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
            let advice = advice(&objects);
            eprintln!("Starling MPI: this process has loaded more than one MPI library: {names}.\n{advice}");
        });
    }
}

/// Says which file wants which ABI, and what to do.
fn advice(objects: &[Object]) -> String {
    let is_part_of_mpi = |object: &&Object| object.path().file_name().and_then(|name| abi_of(name.to_str()?)).is_some();
    let mut users = Vec::new();
    for object in objects.iter().filter(|object| !is_part_of_mpi(object)) {
        let mut abis: Vec<_> = object.needed().unwrap_or_default().iter().filter_map(|name| abi_of(name)).collect();
        abis.dedup();
        let file = object.path().canonicalize().unwrap_or_else(|_| object.path().into());
        users.extend(abis.into_iter().map(|abi| (file.display().to_string(), abi)));
    }
    let mut text: String = users.iter().map(|(file, abi)| format!("  {file} is built for the {abi} ABI\n")).collect();
    // Packages come for the older ABIs, and are loaded after the user's own program.
    let kept = users.iter().rev().map(|(_, abi)| *abi).find(|abi| *abi != "standard").unwrap_or("standard");
    let others: Vec<_> = users.iter().filter(|(_, abi)| *abi != kept).map(|(file, _)| file.as_str()).collect();
    text += &match others[..] {
        [] => {
            "Their handles do not mix. Start the program with Starling MPI's mpiexec, and preload no other MPI.".into()
        }
        _ => format!(
            "Their handles do not mix. Build {} again with `mpicc --abi {kept}`, or the like.",
            others.join(" and ")
        ),
    };
    text
}

/// Of an MPI library or its Fortran or C++ companion, by the name of the file.
fn abi_of(library: &str) -> Option<&'static str> {
    let (stem, version) = library.split_once(".so.")?;
    let companions = ["libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpich", "libmpifort", "libmpicxx", "libmpi-"];
    let is_mpi = stem == "libmpi" || companions.iter().any(|start| stem.starts_with(start));
    match version.split('.').next()? {
        _ if stem == "libmpi_abi" => Some("standard"),
        "40" if is_mpi => Some("openmpi"),
        "12" if is_mpi => Some("mpich"),
        _ => None,
    }
}

fn is_mpi_library(path: &Path) -> bool {
    let file = path.file_name().unwrap_or_default().as_bytes();
    // Python wheels rename the libraries that they carry, as in libmpi-1a2b3c4d.so.12.
    ["libmpi.so", "libmpich.so", "libmpi_abi.so", "libmpi-"].iter().any(|start| file.starts_with(start.as_bytes()))
}

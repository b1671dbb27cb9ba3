//! Derives everything that is written once: entry points, constants and the input of the headers.
//!
//! `build.rs` runs this for each crate under `abi/`. It reads the signatures in `src/capi`, whose `mod.rs` describes
//! the notation, and the tables `abi/*.txt`.

pub mod constants;
pub mod fortran;
pub mod header;
pub mod shells;

mod abi;
mod c_type;
mod code;
mod kinds;
mod procedures;
mod source;
mod tables;

pub use abi::Abi;
pub use code::Code;

use std::path::Path;

/// One ABI, as the sources describe it.
pub struct Interface {
    abi: Abi,
    constants: Vec<tables::Section>,
    handles: Vec<tables::Section>,
    sentinels: Vec<tables::Section>,
    procedures: Vec<procedures::Procedure>,
}

impl Interface {
    /// The files and folders that [`Interface::read`] reads, from the top of the repository.
    pub const SOURCES: [&str; 4] = ["abi/constants.txt", "abi/handles.txt", "abi/sentinels.txt", "src/capi"];

    pub fn read(repository: &Path, abi: Abi) -> Interface {
        let [constants, handles, sentinels, capi] = Interface::SOURCES.map(|source| repository.join(source));
        let modules = source::modules(&capi, abi);
        Interface {
            abi,
            constants: tables::read(&constants, abi),
            handles: tables::read(&handles, abi),
            sentinels: tables::read(&sentinels, abi),
            procedures: procedures::find(&modules, &kinds::Kinds::find(&modules)),
        }
    }
}

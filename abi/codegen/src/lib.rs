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
    header_constants: Vec<tables::Section>,
    sentinels: Vec<tables::Section>,
    procedures: Vec<procedures::Procedure>,
}

impl Interface {
    /// The files and folders that [`Interface::read`] reads, from the top of the repository.
    pub const SOURCES: [&str; 5] =
        ["abi/constants.txt", "abi/handles.txt", "abi/header_constants.txt", "abi/sentinels.txt", "src/capi"];

    pub fn read(repository: &Path, abi: Abi) -> Interface {
        let [constants, handles, header_constants, sentinels, capi] =
            Interface::SOURCES.map(|source| repository.join(source));
        let modules = source::modules(&capi, abi);
        Interface {
            abi,
            constants: tables::read(&constants, abi),
            handles: tables::read(&handles, abi),
            header_constants: tables::read(&header_constants, abi),
            sentinels: tables::read(&sentinels, abi),
            procedures: procedures::find(&modules, &kinds::Kinds::find(&modules)),
        }
    }

    /// The constants and handles as headers and modules have them.
    fn declared_constants(&self) -> Vec<tables::Section> {
        let is_replaced = |name: &str| self.header_constants.iter().flat_map(|it| &it.rows).any(|it| it.name == name);
        // Programs take `MPI_ABI_VERSION` as the sign of the standard ABI.
        let is_hidden = |name: &str| self.abi != Abi::Standard && name.starts_with("MPI_ABI_");
        let mut sections = [&self.constants[..], &self.handles].concat();
        for section in &mut sections {
            section.rows.retain(|row| !is_replaced(&row.name) && !is_hidden(&row.name));
        }
        [sections, self.header_constants.clone()].concat()
    }
}

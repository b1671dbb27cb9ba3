//! The three binary interfaces.

use crate::c_type::CType;

/// In the order of the tables' columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Abi {
    Standard,
    OpenMpi,
    Mpich,
}

impl Abi {
    pub const ALL: [Abi; 3] = [Abi::Standard, Abi::OpenMpi, Abi::Mpich];

    /// The value of `cfg(abi)`, and the crate's folder.
    pub fn name(self) -> &'static str {
        match self {
            Abi::Standard => "standard",
            Abi::OpenMpi => "openmpi",
            Abi::Mpich => "mpich",
        }
    }

    pub fn soname(self) -> &'static str {
        match self {
            Abi::Standard => "libmpi_abi.so.1",
            Abi::OpenMpi => "libmpi.so.40",
            Abi::Mpich => "libmpi.so.12",
        }
    }

    /// Whether a value of this type, or the value behind one pointer, has 64 bits and not 32.
    pub(crate) fn is_wide(self, c_type: &CType) -> bool {
        match c_type.base.as_str() {
            "int" | "int[3]" | "MPI_Fint" | "MPI_T_cb_safety" | "MPI_T_source_order" => false,
            "MPI_File" => true,
            _ => !(self == Abi::Mpich && c_type.is_handle()),
        }
    }
}

//! Starling MPI behind the standard ABI of MPI 5.0: `libmpi_abi.so.1`.

pub mod abi;
pub mod c_types;
#[path = "../../../src/capi/mod.rs"]
pub mod capi;

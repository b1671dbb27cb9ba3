//! Starling MPI behind the ABI of Open MPI 4.1 and 5: `libmpi.so.40`.

pub mod abi;
#[path = "../../../src/capi/mod.rs"]
pub mod capi;
mod symbols;

//! Starling MPI behind the ABI of MPICH and Intel MPI: `libmpi.so.12`.

pub mod abi;
#[path = "../../../src/capi/mod.rs"]
pub mod capi;
mod symbols;

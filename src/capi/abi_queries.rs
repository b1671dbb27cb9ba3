//! What a program can ask about the binary interface.

use super::arg::*;
use crate::abi;
use starling::error::Result;
use starling::object::Info;

/// Shell: unlocked
pub fn abi_get_version(abi_major: Out<i32>, abi_minor: Out<i32>) -> Result<()> {
    abi_major.set(abi::MPI_ABI_VERSION);
    abi_minor.set(abi::MPI_ABI_SUBVERSION);
    Ok(())
}

pub fn abi_get_info(info: Out<Info>) -> Result<()> {
    let mut sizes = Info::new();
    sizes.set("mpi_aint_size", size_of::<Aint>());
    sizes.set("mpi_count_size", size_of::<LargeCount>());
    sizes.set("mpi_offset_size", size_of::<Offset>());
    info.set(sizes);
    Ok(())
}

//! Versions, the processor's name and the clock.

use super::arg::*;
use crate::abi;
use nix::sys::time::TimeSpec;
use nix::time::ClockId;
use nix::unistd::gethostname;
use starling::error::{Doing, Result};
use std::time::Duration;

/// Programs tell the older ABIs apart by how the library's description begins.
const ABI_PREAMBLE: &str = if cfg!(abi = "openmpi") {
    "Open MPI v5.0.10 and v4.1 binary interface, provided by "
} else if cfg!(abi = "mpich") {
    "MPICH Version: 5.0.0\nbinary interface provided by "
} else {
    ""
};

/// Shell: unlocked
pub fn get_version(version: Out<i32>, subversion: Out<i32>) -> Result<()> {
    version.set(abi::MPI_VERSION);
    subversion.set(abi::MPI_SUBVERSION);
    Ok(())
}

/// Shell: unlocked
pub fn get_library_version(version: TextOut, resultlen: Out<u32>) -> Result<()> {
    let text = format!("{ABI_PREAMBLE}Starling MPI {}", env!("CARGO_PKG_VERSION"));
    resultlen.set(version.set(&text, abi::MPI_MAX_LIBRARY_VERSION_STRING as usize) as u32);
    Ok(())
}

/// Shell: unlocked
pub fn get_processor_name(name: TextOut, resultlen: Out<u32>) -> Result<()> {
    let host = gethostname().doing("asking for the host's name")?;
    resultlen.set(name.set(host, abi::MPI_MAX_PROCESSOR_NAME as usize) as u32);
    Ok(())
}

/// Shell: unlocked
pub fn wtime() -> f64 {
    monotonic(ClockId::now).as_secs_f64()
}

/// Shell: unlocked
pub fn wtick() -> f64 {
    monotonic(ClockId::res).as_secs_f64()
}

/// All ranks of a host read the same clock, so their times can be compared.
pub(super) fn monotonic(read: fn(ClockId) -> nix::Result<TimeSpec>) -> Duration {
    read(ClockId::CLOCK_MONOTONIC).expect("Linux has a monotonic clock").into()
}

/// The standard has the library do nothing here: the call is for a profiling tool to intercept.
///
/// Shell: unlocked, variadic
pub fn pcontrol(_level: i32) -> Result<()> {
    Ok(())
}

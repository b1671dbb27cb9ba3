//! Joining a job that another library's launcher or a scheduler has started.

mod ancestry;
mod assembly;
mod farewell;
mod pmi;
mod pmix;

use super::launcher::{Launcher, Membership};
use crate::bail;
use crate::error::Result;
use pmi::Pmi;
use pmix::Pmix;
use std::env;
use std::sync::Arc;

/// Each of these leads to a launcher. Our `mpiexec` removes them, so where one is set, that launcher is the nearest.
pub const CONTACT_VARIABLES: [&str; 4] = ["PMI_FD", "PMI_PORT", "PMIX_NAMESPACE", "PMIX_RANK"];

const SIZE_VARIABLES: [&str; 3] = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];

pub fn is_nearest() -> bool {
    CONTACT_VARIABLES.iter().any(|name| env::var_os(name).is_some())
}

/// `None` means that this process is rightly a job of its own.
pub fn join() -> Result<Option<(Arc<dyn Launcher>, Membership)>> {
    let (launcher, identity) = if let Some(socket) = pmi::inherited_socket() {
        Pmi::connect(socket)?
    } else if (!is_nearest() && evidence_of_peers().is_none())
        || ancestry::is_child_of_rank(&[&CONTACT_VARIABLES[..], &SIZE_VARIABLES].concat())
    {
        return Ok(None);
    } else if env::var_os("PMIX_NAMESPACE").is_some() {
        Pmix::connect()?
    } else if let Some(evidence) = evidence_of_peers() {
        bail!(Other, "{evidence} says that this process is one of several ranks, but {}", obstacle());
    } else {
        return Ok(None);
    };
    let membership = assembly::assemble(&*launcher, identity)?;
    Ok(Some((launcher, membership)))
}

fn evidence_of_peers() -> Option<String> {
    let is_several = |name: &&str| env::var(name).is_ok_and(|size| size.parse().is_ok_and(|size: u32| size > 1));
    let name = SIZE_VARIABLES.into_iter().find(is_several).unwrap_or("PMI_PORT");
    env::var(name).ok().map(|value| format!("{name}={value}"))
}

fn obstacle() -> &'static str {
    if env::var_os("PMI_FD").is_some() {
        "the descriptor in PMI_FD is not open; a wrapper must pass it on"
    } else if env::var_os("PMI_PORT").is_some() {
        "PMI over TCP is not supported; start Hydra without -pmi-port"
    } else {
        "its launcher offers neither PMI nor PMIx; give srun --mpi=pmi2 or --mpi=pmix, \
         or use mpiexec -n 1 for a job of one rank"
    }
}

/// The job's size as the environment gives it, for a process that has not joined yet. Our `mpiexec` sets these too.
pub fn announced_size() -> u32 {
    SIZE_VARIABLES.into_iter().find_map(|name| std::env::var(name).ok()?.parse().ok()).unwrap_or(1)
}

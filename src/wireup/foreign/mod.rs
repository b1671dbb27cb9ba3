//! Joining a job that another library's launcher or a scheduler has started.

mod ancestry;
mod at_exit;
mod bootstrap;
mod evidence;
mod pmi;
mod pmix;

use super::inherited::InheritedSocket;
use super::launcher::{Launcher, Membership};
use crate::bail;
use crate::error::Result;
use crate::sys::cross_memory;
use pmi::Pmi;
use pmix::Pmix;
use std::env;
use std::sync::Arc;

/// Each of these leads to a launcher. Our `mpiexec` removes them, so where one is set, that launcher is the nearest.
pub const CONTACT_VARIABLES: [&str; 4] = ["PMI_FD", "PMI_PORT", "PMIX_NAMESPACE", "PMIX_RANK"];

/// `own_pmi` is the socket for which our `mpiexec` has set `PMI_FD` again, if it has.
pub fn is_nearest(own_pmi: Option<InheritedSocket>) -> bool {
    let is_ours = |name| name == "PMI_FD" && own_pmi.is_some_and(pmi::is_variable_for);
    CONTACT_VARIABLES.into_iter().any(|name| env::var_os(name).is_some() && !is_ours(name))
}

/// `None` means that this process is rightly a job of its own.
pub fn join(own_pmi: Option<InheritedSocket>) -> Result<Option<(Arc<dyn Launcher>, Membership)>> {
    let evidence = evidence::of_peers(|name| env::var(name).ok());
    let variables = || [&CONTACT_VARIABLES[..], evidence::SIZES, evidence::RANKS].concat();
    let (launcher, identity) = if !own_pmi.is_some_and(pmi::is_variable_for)
        && let Some(socket) = pmi::inherited_socket()
    {
        Pmi::connect(socket)?
    } else if (!is_nearest(own_pmi) && evidence.is_none()) || ancestry::is_child_of_rank(&variables()) {
        return Ok(None);
    } else if env::var_os("PMIX_NAMESPACE").is_some() {
        Pmix::connect()?
    } else if let Some(evidence) = evidence {
        bail!(Other, "{evidence}, but {}", obstacle());
    } else {
        return Ok(None);
    };
    if let Some(pid) = ancestry::launcher(&variables()) {
        cross_memory::open_to_descendants_of(pid as i32);
    }
    let membership = bootstrap::exchange(&*launcher, identity)?;
    Ok(Some((launcher, membership)))
}

fn obstacle() -> &'static str {
    if env::var_os("PMI_FD").is_some() {
        "the descriptor in PMI_FD is not open; a wrapper must pass it on"
    } else if env::var_os("PMI_PORT").is_some() {
        "PMI over TCP is not supported; start Hydra without -pmi-port"
    } else if env::var_os("SLURM_STEP_NUM_TASKS").is_some() {
        "its launcher offers neither PMI nor PMIx; give srun --mpi=pmi2 or --mpi=pmix, \
         or use mpiexec -n 1 for a job of one rank"
    } else {
        "its launcher offers neither PMI-1 nor PMIx; have it serve one of them, or start the job with Starling's mpiexec"
    }
}

/// The job's size as the environment gives it, for a process that has not joined yet. Our `mpiexec` sets these too.
pub fn announced_size() -> u32 {
    evidence::SIZES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()).unwrap_or(1)
}

//! What the library and `mpiexec` must both know of how hosts are named.

use super::interfaces;
use std::env;
use std::net::IpAddr;

pub const THIS_HOST: &str = "localhost";

/// The variables from which `mpiexec` takes hosts when no flag gives any.
pub const VARIABLES: [&str; 13] = [
    "HYDRA_HOST_FILE",
    "I_MPI_HYDRA_HOST_FILE",
    "SLURM_JOB_NODELIST",
    "SLURM_NODELIST",
    "PBS_NODEFILE",
    "LSB_MCPU_HOSTS",
    "LSB_DJOB_HOSTFILE",
    "PE_HOSTFILE",
    "OMPI_MCA_orte_default_hostfile",
    "OMPI_MCA_prte_default_hostfile",
    "PRTE_MCA_prte_default_hostfile",
    "OMPI_MCA_orte_default_dash_host",
    "PRTE_MCA_prte_default_dash_host",
];

/// Decided without DNS. Another name for this host still works, through `ssh`.
pub fn is_this_host(name: &str) -> bool {
    if let Ok(address) = name.parse::<IpAddr>() {
        return interfaces::all().is_ok_and(|mut own| own.any(|it| it.network.addr() == address));
    }
    let own = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    [THIS_HOST, &own, &env::var("SLURMD_NODENAME").unwrap_or_default()].iter().any(|own| are_one_host(own, name))
}

/// Batch systems and people add or leave out the domain as they please.
fn are_one_host(one: &str, other: &str) -> bool {
    let extends =
        |long: &str, short: &str| long.split_once('.').is_some_and(|(host, _)| host.eq_ignore_ascii_case(short));
    one.eq_ignore_ascii_case(other) || extends(one, other) || extends(other, one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_may_be_left_out_but_not_differ() {
        assert!(are_one_host("n1", "N1.cluster") && are_one_host("n1.cluster", "n1"));
        assert!(!are_one_host("n1", "n10") && !are_one_host("n1.east", "n1.west"));
    }
}

//! The parameters of other launchers that say where ranks run, how to log in and which network to use.

use super::parsed::Options;
use crate::login::Starter;
use crate::placement::{Order, rank_file, slurm};
use crate::values::{self, assign};
use anyhow::{Context, Result};
use std::env;
use std::ffi::OsStr;

struct Parameter {
    /// Open MPI's names, for `--mca NAME` and the variables `OMPI_MCA_NAME` and `PRTE_MCA_NAME`.
    mca: &'static [&'static str],
    /// The variables of MPICH's and Intel's Hydra.
    variables: &'static [&'static str],
    apply: fn(&mut Options, &OsStr) -> Result<()>,
}

const AGENTS: &[&str] = &["pls_rsh_agent", "orte_rsh_agent", "plm_rsh_agent", "plm_ssh_agent"];

/// Later rows and names replace earlier ones.
#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter { mca: &["plm"], variables: &["I_MPI_HYDRA_BOOTSTRAP", "HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER"],
        apply: choose_starter },
    Parameter { mca: AGENTS, variables: &[],
        apply: |options, value| options.login.set_ssh(&value.to_string_lossy()) },
    Parameter { mca: &["plm_rsh_args", "plm_ssh_args"], variables: &[],
        apply: |options, value| values::words(value).map(|words| options.login.ssh_arguments = words) },
    Parameter { mca: &["plm_slurm_args"], variables: &[],
        apply: |options, value| values::words(value).map(|words| options.login.srun_arguments = words) },
    Parameter { mca: &[], variables: &["I_MPI_HYDRA_BOOTSTRAP_EXEC", "HYDRA_BOOTSTRAP_EXEC", "HYDRA_LAUNCHER_EXEC"],
        apply: |options, value| values::words(value).map(|words| options.login.command = words) },
    Parameter { mca: &[],
        variables: &["I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "HYDRA_LAUNCH_EXTRA_ARGS", "HYDRA_LAUNCHER_EXTRA_ARGS"],
        apply: |options, value| values::words(value).map(|words| options.login.arguments = words) },
    // Its other values count parts of a host that only that host knows.
    Parameter { mca: &["orte_set_default_slots", "prte_set_default_slots"], variables: &["I_MPI_PERHOST"],
        apply: |options, value| values::set(&mut options.mapping.default_slots, values::count(value).ok()) },
    Parameter { mca: &["rmaps_base_mapping_policy", "rmaps_default_mapping_policy"], variables: &[],
        apply: map_across_hosts },
    Parameter { mca: &["rmaps_base_ranking_policy", "rmaps_default_ranking_policy"], variables: &[],
        apply: |options, value| values::set(&mut options.mapping.rank_by, Order::parse(&value.to_string_lossy())?) },
    Parameter { mca: &["rmaps_rank_file_path", "orte_rankfile"], variables: &[],
        apply: |options, value| values::set(&mut options.mapping.rank_file, rank_file::read(value.as_ref())?) },
    Parameter { mca: &["rmaps_base_no_schedule_local"], variables: &[],
        apply: |options, value| values::set(&mut options.mapping.avoids_this_host, is_true(value)) },
    Parameter { mca: &["rmaps_rank_file_physical"], variables: &[],
        apply: |options, value| values::set(&mut options.binding.is_physical, is_true(value)) },
    // The other mappers serve the policies that ask for them.
    Parameter { mca: &["rmaps"], variables: &[],
        apply: |options, value| if value == "seq" { map_across_hosts(options, value) } else { Ok(()) } },
];

/// What only `--mca` does. The variables of these names are read elsewhere, or give way to our own settings.
#[rustfmt::skip]
const FLAG_PARAMETERS: &[Parameter] = &[
    Parameter { mca: &["btl_tcp_if_include"], variables: &[],
        apply: |options, value| choose_network(options, "OMPI_MCA_btl_tcp_if_include", value) },
    Parameter { mca: &["btl_tcp_if_exclude"], variables: &[],
        apply: |options, value| choose_network(options, "OMPI_MCA_btl_tcp_if_exclude", value) },
    Parameter { mca: &["orte_default_hostfile", "prte_default_hostfile"], variables: &[],
        apply: |options, value| values::set(&mut options.mapping.default_file, value.to_owned()) },
    Parameter { mca: &["orte_default_dash_host", "prte_default_dash_host"], variables: &[],
        apply: |options, value| values::set(&mut options.mapping.default_list, value.to_owned()) },
    Parameter { mca: AGENTS, variables: &[],
        apply: |options, _| {
            unset_inherited(options, "STARLING_SSH");
            values::set(&mut options.login.command, [])
        } },
];

/// Flags are read later, and so replace what this finds.
pub fn read_environment(options: &mut Options) -> Result<()> {
    for Parameter { mca, variables, apply } in PARAMETERS {
        let prefixed = mca.iter().flat_map(|name| [format!("OMPI_MCA_{name}"), format!("PRTE_MCA_{name}")]);
        for name in variables.iter().map(ToString::to_string).chain(prefixed) {
            if let Some(value) = env::var_os(&name).filter(|value| !value.is_empty()) {
                apply(options, &value).context(name)?;
            }
        }
    }
    Ok(())
}

/// Other parameters only tune another library.
pub fn is_honoured(name: &str) -> bool {
    PARAMETERS.iter().chain(FLAG_PARAMETERS).any(|parameter| parameter.mca.contains(&name))
}

/// `--mca NAME VALUE`
pub fn set(options: &mut Options, name: &str, value: &OsStr) -> Result<()> {
    for parameter in PARAMETERS.iter().chain(FLAG_PARAMETERS).filter(|parameter| parameter.mca.contains(&name)) {
        (parameter.apply)(options, value).with_context(|| name.to_owned())?;
    }
    Ok(())
}

fn is_true(value: &OsStr) -> bool {
    !["0", "f", "false", "n", "no", "disabled"].iter().any(|no| value.eq_ignore_ascii_case(no))
}

/// The ranks read these variables themselves, so that they count under any launcher.
fn choose_network(options: &mut Options, variable: &str, value: &OsStr) -> Result<()> {
    unset_inherited(options, "STARLING_TCP_INTERFACES");
    assign(&mut options.environment, variable, value)
}

/// Lets a flag replace one of our settings. An empty value counts as none.
pub fn unset_inherited(options: &mut Options, setting: &str) {
    if env::var_os(setting).is_some() {
        options.environment.insert(0, (setting.into(), "".into()));
    }
}

fn choose_starter(options: &mut Options, value: &OsStr) -> Result<()> {
    let name = value.to_string_lossy().trim().to_ascii_lowercase();
    match (name.strip_prefix('^'), &*name) {
        (Some(excluded), _) if excluded.contains("slurm") => options.login.starter = Some(Starter::Ssh),
        (Some(_), _) => {}
        (_, "ssh" | "rsh") => options.login.starter = Some(Starter::Ssh),
        (_, "fork") => options.login.starter = Some(Starter::Fork),
        // Slurm says this itself in every allocation, where it is our default.
        (_, "slurm") => options.login.starter = (!slurm::is_in_allocation()).then_some(Starter::Srun),
        _ => options.login.unsupported = Some(name),
    }
    Ok(())
}

/// Other policies choose only among the CPUs of a host, and a site's default for another library should not bind our ranks.
fn map_across_hosts(options: &mut Options, policy: &OsStr) -> Result<()> {
    let text = policy.to_string_lossy().to_ascii_lowercase();
    let chooses_hosts = ["node", "ppr", "seq", "rankfile"].iter().any(|start| text.starts_with(start));
    if chooses_hosts { super::policies::map_by(options, &policy.to_string_lossy()) } else { Ok(()) }
}

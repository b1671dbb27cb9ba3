//! The signs by which a process knows that a launcher has started it as one of several ranks.

/// The size of the job, from Hydra, Open MPI, Slurm, MVAPICH (two), IBM's jsrun and Flux.
pub const SIZES: &[&str] = &[
    "PMI_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
    "MV2_COMM_WORLD_SIZE",
    "MPIRUN_NPROCS",
    "JSM_NAMESPACE_SIZE",
    "FLUX_JOB_SIZE",
];
/// How many ranks this host has.
const LOCAL_SIZES: &[&str] = &["PALS_LOCAL_SIZE", "MPI_LOCALNRANKS"];
pub const RANKS: &[&str] = &[
    "PALS_RANKID",
    "ALPS_APP_PE",
    "MP_CHILD",
    "PMI_RANK",
    "PMI_ID",
    "PMIX_RANK",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "MPIRUN_RANK",
    "JSM_NAMESPACE_RANK",
    "FLUX_TASK_RANK",
];
/// From launchers that may not tell the size, so that their rank 0 looks like a job of one: Hydra over TCP, and
/// Cray's PALS and ALPS.
const WITHOUT_SIZE: &[&str] = &["PMI_PORT", "PALS_RANKID", "PMI_CONTROL_PORT", "ALPS_APP_PE"];

/// The first sign, as the start of a sentence.
pub fn of_peers(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let find = |names: &[&str], holds: fn(Option<u32>) -> bool| {
        names.iter().find_map(|name| {
            variable(name).filter(|text| holds(text.parse().ok())).map(|text| format!("{name}={text}"))
        })
    };
    let certain =
        find(&[SIZES, LOCAL_SIZES].concat(), |size| size > Some(1)).or_else(|| find(RANKS, |rank| rank > Some(0)));
    match certain {
        Some(sign) => Some(format!("{sign} says that this process is one of several ranks")),
        None if find(SIZES, |size| size == Some(1)).is_some() => None,
        None => find(WITHOUT_SIZE, |_| true)
            .map(|sign| format!("{sign} says that this process may be one of several ranks")),
    }
}

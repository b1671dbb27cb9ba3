//! Starting an agent on another host.

use crate::link::{AGENT_FLAG, Link};
use crate::options::Starter;
use anyhow::{Context, Result, anyhow};
use nix::sys::signal::Signal;
use starling::settings::Settings;
use starling::wireup::interfaces;
use starling::wireup::protocol::App;
use std::env;
use std::ffi::{OsStr, OsString};
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

/// In its own process group, `ssh` could not ask for a password.
const SSH: &str = "ssh -x -o BatchMode=yes";
/// One task that may use the node's whole allocation, and is no MPI job in Slurm's eyes.
const SRUN: [&str; 8] = [
    "--nodes=1",
    "--ntasks=1",
    "--ntasks-per-node=1",
    "--overlap",
    "--whole",
    "--cpu-bind=none",
    "--mpi=none",
    "--export=ALL",
];
/// `srun` takes these for options. The user has set them for steps of ranks, and they would break the agent's.
#[rustfmt::skip]
const SRUN_INPUTS: &[&str] = &[
    // Its streams are the link.
    "SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE",
    // It must run as it is, from its installation.
    "SLURM_SRUN_MULTI", "SLURM_BCAST", "SLURM_SEND_LIBS", "SLURM_REMOTE_CWD",
    // It stands for all the ranks of its node.
    "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_HINT", "SLURM_DISTRIBUTION", "SLURM_HOSTFILE", "SRUN_CPUS_PER_TASK",
    "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_GPU_BIND", "SLURM_MEM_BIND",
];

/// Decided without DNS. Another name for this host still works, through `ssh`.
pub fn is_this_host(name: &str) -> bool {
    if name.eq_ignore_ascii_case(crate::placement::THIS_HOST) {
        return true;
    }
    if let Ok(address) = name.parse::<IpAddr>() {
        return interfaces::all().is_ok_and(|mut own| own.any(|it| it.network.addr() == address));
    }
    let own = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let names = [&own, own.split('.').next().unwrap_or_default(), &env::var("SLURMD_NODENAME").unwrap_or_default()];
    names.iter().any(|own| own.eq_ignore_ascii_case(name))
}

/// Starling must be installed at the same path there.
pub fn start_agent(host: &str, starter: Starter, settings: &Settings) -> Result<Link> {
    let patience = settings.tcp_timeout.get();
    let agent = [env::current_exe()?.into_os_string(), AGENT_FLAG.into(), patience.to_string().into()];
    let mut command = match starter {
        Starter::Ssh => ssh(host, settings.ssh.as_deref().unwrap_or(SSH), &agent)?,
        Starter::Srun => srun(host, &agent),
    };
    // Ctrl-C must reach the ranks through the connection, not cut it.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
    // SAFETY: `prctl` is safe to call between fork and exec.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
    let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let (reader, writer) = child.stdout.zip(child.stdin).expect("both are piped");
    Ok(Link::new(reader.into(), writer.into(), Duration::from_secs(patience.into()))?)
}

/// Only our own path passes through the remote shell. The job's arguments and environment go over the link.
fn ssh(host: &str, ssh: &str, agent: &[OsString]) -> Result<Command> {
    let words = shlex::split(ssh).unwrap_or_default();
    let (program, options) =
        words.split_first().ok_or_else(|| anyhow!("STARLING_SSH is {ssh:?}, which is no command"))?;
    let mut command = Command::new(program);
    command
        .args(options)
        .arg(host)
        .arg(OsStr::from_bytes(&shlex::bytes::try_join(agent.iter().map(|word| word.as_bytes()))?));
    Ok(command)
}

fn srun(host: &str, agent: &[OsString]) -> Command {
    let mut command = Command::new("srun");
    for name in SRUN_INPUTS {
        command.env_remove(name);
    }
    command.args(SRUN).arg(format!("--nodelist={host}")).args(agent);
    command
}

/// The app with what a local rank would inherit from us: the directory, and the variables that do not describe a host.
pub fn for_export(app: &App) -> Result<App> {
    let is_about_this_host = |name: &OsStr| {
        ["HOSTNAME", "DISPLAY", "XAUTHORITY"].map(OsStr::new).contains(&name)
            || ["SSH_", "SLURM"].iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
    };
    let inherited = env::vars_os().filter(|(name, _)| !is_about_this_host(name));
    let here = env::current_dir().context("finding the working directory")?;
    Ok(App {
        environment: inherited.chain(app.environment.iter().cloned()).collect(),
        directory: Some(here.join(app.directory.as_deref().unwrap_or(&here))),
        ..app.clone()
    })
}

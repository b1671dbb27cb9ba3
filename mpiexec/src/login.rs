//! The command that runs something on another host.

use anyhow::{Context, Result, bail};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

/// In its own process group, `ssh` could not ask for a password.
const SSH: [&str; 4] = ["ssh", "-x", "-o", "BatchMode=yes"];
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
/// Slurm puts this among the other launchers' arguments. `ssh` would refuse it, and [`SRUN`] asks for the same.
const SLURMS_OWN_ARGUMENT: &str = "--external-launcher";

/// What starts our agent on another host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Starter {
    Ssh,
    Srun,
    /// Every host is played by this one.
    Fork,
}

#[derive(Debug, Default)]
pub struct Login {
    pub starter: Option<Starter>,
    /// A starter that was asked for and that we lack. Only a job that needs another host fails for it.
    pub unsupported: Option<String>,
    /// In place of `ssh` or `srun`, and more arguments for either. This is Hydra's way.
    pub command: Vec<String>,
    pub arguments: Vec<String>,
    /// Open MPI has these for each starter.
    pub ssh: Vec<String>,
    pub ssh_arguments: Vec<String>,
    pub srun_arguments: Vec<String>,
}

impl Login {
    /// Takes the first that is installed of commands such as `ssh -q : rsh`.
    pub fn set_ssh(&mut self, alternatives: &str) -> Result<()> {
        let commands: Option<Vec<_>> = alternatives.split(':').map(shlex::split).collect();
        let commands = commands.with_context(|| format!("a quotation is not closed in {alternatives:?}"))?;
        let path = env::var_os("PATH").unwrap_or_default();
        let is_installed = |program: &String| env::split_paths(&path).any(|folder| folder.join(program).is_file());
        self.ssh =
            commands.iter().find(|words| words.first().is_some_and(is_installed)).unwrap_or(&commands[0]).clone();
        Ok(())
    }

    /// `own_ssh` is `STARLING_SSH`. Only `program` passes through the remote shell.
    pub fn command(
        &self,
        host: &str,
        port: Option<u16>,
        program: &[OsString],
        own_ssh: Option<&str>,
    ) -> Result<Command> {
        match self.starter() {
            Starter::Fork => {
                let mut command = Command::new(&program[0]);
                command.args(&program[1..]);
                Ok(command)
            }
            Starter::Srun => {
                let srun = if self.command.is_empty() { &["srun".into()][..] } else { &self.command };
                let mut command = self.with_arguments(srun, &self.srun_arguments);
                for name in SRUN_INPUTS {
                    command.env_remove(name);
                }
                command.args(SRUN).arg(format!("--nodelist={host}")).args(program);
                Ok(command)
            }
            Starter::Ssh => {
                let mut command = self.with_arguments(&self.ssh(own_ssh)?, &self.ssh_arguments);
                let quoted = shlex::bytes::try_join(program.iter().map(|word| word.as_bytes()))?;
                command.args(port.iter().flat_map(|port| ["-p".into(), port.to_string()]));
                command.arg(host).arg(OsStr::from_bytes(&quoted));
                Ok(command)
            }
        }
    }

    fn starter(&self) -> Starter {
        let is_srun = match self.command.first() {
            Some(program) => Path::new(program).ends_with("srun"),
            None => crate::placement::slurm::is_in_allocation(),
        };
        self.starter.unwrap_or(if is_srun { Starter::Srun } else { Starter::Ssh })
    }

    fn ssh(&self, own: Option<&str>) -> Result<Vec<String>> {
        if let Some(own) = own {
            let words = shlex::split(own).filter(|words| !words.is_empty());
            return words.with_context(|| format!("STARLING_SSH is {own:?}, which is no command"));
        }
        match ([&self.command, &self.ssh].into_iter().find(|words| !words.is_empty()), &self.unsupported) {
            (Some(words), _) => Ok(words.clone()),
            (None, Some(name)) if self.starter.is_none() => {
                bail!("the launcher {name:?} is not supported; give -launcher ssh, or a command in STARLING_SSH")
            }
            (None, _) => Ok(SSH.map(Into::into).into()),
        }
    }

    fn with_arguments(&self, words: &[String], more: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(self.arguments.iter().chain(more).filter(|&word| word != SLURMS_OWN_ARGUMENT));
        command
    }
}

//! Running a command to its end, within a time limit.

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, fmt};
use wait_timeout::ChildExt;

/// A command with no input, and none of the caller's settings or of cargo's library path.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).env_remove("LD_LIBRARY_PATH");
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"STARLING_")) {
        command.env_remove(name);
    }
    command
}

/// A [`command`] in a new network namespace that has only loopback. Needs root.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut unshare = command("unshare");
    unshare.args(["--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]).arg(program);
    unshare
}

pub trait Run {
    /// Panics if the command cannot start, or has not ended after this many seconds.
    fn run_for(&mut self, seconds: u64) -> Outcome;

    #[track_caller]
    fn run(&mut self) -> Outcome {
        self.run_for(60)
    }

    /// Requires status 0 and gives the standard output.
    #[track_caller]
    fn succeed(&mut self) -> String {
        self.run().success()
    }
}

impl Run for Command {
    #[track_caller]
    fn run_for(&mut self, seconds: u64) -> Outcome {
        // Files, because a stray grandchild could hold a pipe open for ever.
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        self.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap()).process_group(0);
        let mut child = self.spawn().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        let in_time = child.wait_timeout(Duration::from_secs(seconds)).unwrap().is_some();
        if !in_time {
            killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL).unwrap();
        }
        let status = child.wait().unwrap();
        let outcome = Outcome { command: format!("{self:?}"), status, stdout: text(stdout), stderr: text(stderr) };
        assert!(in_time, "still running after {seconds} s: {outcome}");
        outcome
    }
}

fn text(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Requires status 0 and gives the standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "{self}");
        self.stdout
    }

    /// Requires a failure whose standard error contains `message`.
    #[track_caller]
    pub fn failure(self, message: &str) -> Outcome {
        assert!(!self.status.success() && self.stderr.contains(message), "expected to fail with {message:?}: {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}\n--- stdout\n{}--- stderr\n{}", self.command, self.status, self.stdout, self.stderr)
    }
}

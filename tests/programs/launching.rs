//! Starting jobs: with our `mpiexec` on one host and across several, and with other launchers.

mod binding;
mod cluster;
mod endings;
mod flags;
mod foreign;
mod loading;
mod one_host;
mod settings;
mod signals;
mod sources;
mod unredirected;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use starling_tests::{command, prefix};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

const MEMBER: &str = "tests/programs/launching/member.c";
const FAULT: &str = "tests/programs/launching/fault.c";

/// Our `mpiexec` with these words, which are separated by spaces.
fn mpiexec_with(words: &str) -> Command {
    let mut launcher = command(prefix().join("bin/mpiexec"));
    launcher.args(words.split_whitespace());
    launcher
}

fn sorted(output: impl AsRef<str>) -> Vec<String> {
    let mut lines: Vec<String> = output.as_ref().lines().map(String::from).collect();
    lines.sort();
    lines
}

/// What `member.c` prints, sorted, in a job that has this many ranks on each of its hosts.
fn members(hosts: &[usize]) -> Vec<String> {
    let size: usize = hosts.iter().sum();
    let among = hosts.iter().flat_map(|&ranks| std::iter::repeat_n(ranks, ranks));
    sorted(among.enumerate().map(|(rank, among)| format!("{rank}/{size} app 0 among {among}\n")).collect::<String>())
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// The processes that run this program.
fn instances(program: &Path) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    lines.filter(|line| line.split(|&byte| byte == 0).next() == Some(program.as_os_str().as_bytes())).count()
}

fn children(parent: Pid) -> Vec<Pid> {
    let list = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
    list.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap())).collect()
}

#[track_caller]
fn assert_none_survives(program: &Path) {
    eventually("the end of all ranks", || instances(program) == 0);
}

/// A job that the test acts on while it runs.
struct Running(Child);

impl Running {
    /// Returns once the job has printed this many lines.
    fn start(launcher: &mut Command, lines: usize) -> Running {
        let mut job = Running(launcher.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        assert_eq!(BufReader::new(job.0.stdout.as_mut().unwrap()).lines().take(lines).count(), lines);
        job
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    /// Gives the status and the standard error.
    fn finish(mut self) -> (ExitStatus, String) {
        eventually("the end of the job", || self.0.try_wait().unwrap().is_some());
        let mut stderr = String::new();
        self.0.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        (self.0.wait().unwrap(), stderr)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

//! A process that stands beside a host's ranks, in a process group of its own, and does two things that their parent
//! cannot.
//!
//! It tells a signal that was sent to `mpiexec` alone from one that a scheduler or service manager sent to every
//! process of the job, which must not be passed on again: only the second kind reaches it.
//!
//! And it kills the ranks' groups when `mpiexec` has died. Process 1 of a container is immune to the signal of a
//! [lifeline](starling::sys::lifeline), but not to one that a process outside sends.

use crate::readiness::Interests;
use crate::signals::{RELAYED, SAME_SIGNAL_WITHIN};
use anyhow::Result;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

/// Its whole command line, which `pkill -f mpiexec` must not match.
pub const NAME: &str = "starling-watchdog";
/// Neither a group nor a signal. The watchdog echoes it once it has reported every signal that came before.
const FLUSH: u8 = 0;

pub struct Watchdog {
    process: Child,
    /// Takes the number of each new group, and its negative once the group's leader has been reaped.
    groups: ChildStdin,
    /// Gives a byte for each signal. `None` if someone has killed the watchdog.
    reports: Option<ChildStdout>,
    seen: Vec<(i32, Instant)>,
    /// How many echoes of [`FLUSH`] are due.
    open_flushes: usize,
}

impl Watchdog {
    pub fn start() -> Result<Watchdog> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        // It inherits the mask, so that no signal can kill it while it starts.
        let mask = SigSet::from_iter(RELAYED).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let process = command.spawn();
        mask.thread_set_mask()?;
        let mut process = process?;
        let (groups, reports) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        fcntl(&reports, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Watchdog { process, groups, reports: Some(reports), seen: Vec::new(), open_flushes: 0 })
    }

    pub fn add_group(&mut self, leader: libc::pid_t) {
        _ = self.groups.write_all(&leader.to_ne_bytes());
    }

    pub fn remove_group(&mut self, leader: libc::pid_t) {
        self.add_group(-leader);
    }

    /// When this can be read, [`read_reports`](Self::read_reports) is due.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.reports.as_ref().map(AsFd::as_fd)
    }

    pub fn read_reports(&mut self) {
        let mut signals = Vec::new();
        self.reports.take_if(|reports| reports.read_to_end(&mut signals).is_ok());
        self.open_flushes -= signals.extract_if(.., |byte| *byte == FLUSH).count();
        self.seen.retain(|(_, time)| time.elapsed() < SAME_SIGNAL_WITHIN);
        self.seen.extend(signals.into_iter().map(|signal| (signal.into(), Instant::now())));
    }

    /// Whether the ranks have just had this signal from someone else. Each delivery counts once.
    pub fn take_delivery(&mut self, signal: i32) -> bool {
        self.flush();
        self.seen.iter().position(|&(seen, _)| seen == signal).map(|index| self.seen.remove(index)).is_some()
    }

    /// On a busy machine the watchdog may not have run since it got a signal. One that is stopped is given up on.
    fn flush(&mut self) {
        self.add_group(FLUSH.into());
        self.open_flushes += 1;
        let deadline = Instant::now() + SAME_SIGNAL_WITHIN / 2;
        while let Some(reports) = self.descriptor().filter(|_| self.open_flushes > 0 && Instant::now() < deadline) {
            let mut interests = Interests::default();
            interests.read(reports);
            _ = interests.wait(Some(deadline));
            self.read_reports();
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.read_reports();
        // One that has died may have been reaped with the ranks, and its number reused.
        if self.reports.is_some() {
            _ = self.process.kill().and_then(|()| self.process.wait());
        }
    }
}

/// The watchdog's own `main`.
pub fn run() -> Result<()> {
    let signals = SignalFd::with_flags(&SigSet::from_iter(RELAYED), SfdFlags::SFD_NONBLOCK)?;
    let [mut input, mut reports] =
        [io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?].map(File::from);
    let mut groups = BTreeSet::new();
    loop {
        let mut interests = Interests::default();
        interests.read(signals.as_fd());
        interests.read(input.as_fd());
        let ready = interests.wait(None)?;
        while let Some(signal) = signals.read_signal()? {
            _ = reports.write_all(&[signal.ssi_signo as u8]);
        }
        if ready.has(input.as_fd()) {
            let mut bytes = [0; size_of::<libc::pid_t>()];
            match input.read_exact(&mut bytes).map(|()| libc::pid_t::from_ne_bytes(bytes)) {
                Ok(leader @ 1..) => _ = groups.insert(leader),
                Ok(word) if word == libc::pid_t::from(FLUSH) => _ = reports.write_all(&[FLUSH]),
                Ok(negated) => _ = groups.remove(&-negated),
                Err(_) => break,
            }
        }
    }
    groups.into_iter().for_each(|leader| _ = killpg(Pid::from_raw(leader), Signal::SIGKILL));
    Ok(())
}

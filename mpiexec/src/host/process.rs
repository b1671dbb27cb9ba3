//! Signalling a rank, which may be a wrapper with the MPI program somewhere below it.

use crate::signals;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};
use starling::sys::proc_stat::ProcStat;

/// An MPI process that is not our child, so that its number may be reused without our knowing.
pub struct Wrapped {
    pid: Pid,
    start_time: u64,
}

impl Wrapped {
    pub fn new(pid: Pid) -> Option<Wrapped> {
        Some(Wrapped { pid, start_time: start_time(pid)? })
    }

    fn pid_if_alive(&self) -> Option<Pid> {
        (start_time(self.pid) == Some(self.start_time)).then_some(self.pid)
    }
}

/// Reaches the group of `leader`, and the MPI process if that has left the group or outlived the leader.
///
/// A request for a checkpoint would kill a plain script and so the job. It goes past a wrapper that does not catch it.
pub fn signal(leader: Option<Pid>, wrapped: Option<&Wrapped>, signal: Signal) {
    let wrapped = wrapped.and_then(Wrapped::pid_if_alive);
    let catches = |leader| ProcStat::of(leader).is_some_and(|stat| stat.catches(signal));
    let is_spared = |leader| wrapped.is_some() && signals::NOTICES.contains(&signal) && !catches(leader);
    let group = leader.filter(|&leader| !is_spared(leader));
    if let Some(group) = group {
        _ = killpg(group, signal);
    }
    if let Some(pid) = wrapped.filter(|&pid| getpgid(Some(pid)).ok() != group) {
        _ = kill(pid, signal);
    }
}

fn start_time(pid: Pid) -> Option<u64> {
    Some(ProcStat::of(pid)?.start_time)
}

//! What the kernel says of a process or thread in `/proc/ID/stat`.

use nix::sys::signal::Signal;
use std::fmt::Display;

/// `PF_EXITING`, among a task's flags.
const EXITING: u32 = 4;

pub struct ProcStat {
    /// It runs, is ready to, or waits for a disk.
    pub is_busy: bool,
    pub parent: u32,
    /// It has begun to exit, or has done so and is not reaped yet.
    pub is_exiting: bool,
    /// Tells it from a later process of the same id.
    pub start_time: u64,
    caught_signals: u64,
}

impl ProcStat {
    /// `None` if there is no such process or thread.
    pub fn of(id: impl Display) -> Option<ProcStat> {
        ProcStat::parse(&String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/task/{id}/stat")).ok()?))
    }

    /// Fields have the numbers of proc_pid_stat(5). The second is the command's name in parentheses, which may hold any byte.
    fn parse(text: &str) -> Option<ProcStat> {
        let fields: Vec<_> = text.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3).copied();
        Some(ProcStat {
            is_busy: matches!(field(3)?, "R" | "D"),
            parent: field(4)?.parse().ok()?,
            is_exiting: field(9)?.parse::<u32>().ok()? & EXITING != 0,
            start_time: field(22)?.parse().ok()?,
            caught_signals: field(34)?.parse().ok()?,
        })
    }

    pub fn catches(&self, signal: Signal) -> bool {
        self.caught_signals >> (signal as i32 - 1) & 1 == 1
    }
}

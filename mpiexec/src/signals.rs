//! Signals as something to poll.

use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{self, *};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;
use starling::sys::interrupts::action_of;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// What is passed on to the ranks.
pub const RELAYED: [Signal; 8] = [SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGXCPU];
/// Those of them that do not end the job. Schedulers announce a time limit with them.
pub const NOTICES: [Signal; 5] = [SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGXCPU];
/// How far apart one signal from a scheduler may reach the job's processes.
pub const SAME_SIGNAL_WITHIN: Duration = Duration::from_secs(2);

pub struct Signals(SignalDelivery<UnixStream, SignalOnly>);

impl Signals {
    pub fn catch(signals: impl IntoIterator<Item = Signal>) -> io::Result<Signals> {
        let signals: SigSet = signals.into_iter().collect();
        signals.thread_unblock()?;
        let (read, write) = UnixStream::pair()?;
        SignalDelivery::with_pipe(read, write, SignalOnly, signals.iter().map(|signal| signal as i32)).map(Signals)
    }

    pub fn arrived(&mut self) -> Vec<Signal> {
        self.0.pending().filter_map(|number| number.try_into().ok()).collect()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_read().as_fd()
    }
}

/// Under `nohup`, that excludes SIGHUP.
pub fn to_relay() -> impl Iterator<Item = Signal> {
    RELAYED.into_iter().filter(|&signal| signal != SIGHUP || !is_ignored(signal))
}

fn is_ignored(signal: Signal) -> bool {
    action_of(signal as i32).sa_sigaction == libc::SIG_IGN
}

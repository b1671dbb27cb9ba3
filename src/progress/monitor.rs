//! What a diagnosis may see of a process's waits.

use std::cell::{Cell, OnceCell};
use std::time::{Duration, Instant};

/// Hears of calls that have had nothing to do for a while. It may look at the message layer, but not drive it.
pub trait Monitor {
    fn idle(&self, idleness: Idleness);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Idleness {
    /// A blocking call has looked for work and is about to sleep.
    Asleep,
    /// Calls such as `MPI_Test` keep finding nothing.
    Polling,
}

thread_local! {
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long this thread has waited with nothing to do, since [`Activity::time_waits`].
pub fn time_waited() -> Duration {
    WAITED.get()
}

#[derive(Default)]
pub struct Activity {
    monitor: OnceCell<Box<dyn Monitor>>,
    epoch: Cell<u64>,
    times_waits: Cell<bool>,
}

impl Activity {
    pub fn set_monitor(&self, monitor: Box<dyn Monitor>) {
        self.monitor.get_or_init(|| monitor);
    }

    pub fn time_waits(&self) {
        self.times_waits.set(true);
    }

    /// It is the same after two sleeps only if this process has done nothing in between.
    pub fn epoch(&self) -> u64 {
        self.epoch.get()
    }

    /// This process has done something, or waits for something that time alone will bring. So it is not deadlocked.
    #[inline]
    pub fn note(&self) {
        self.epoch.set(self.epoch.get() + 1);
    }

    /// `mark` is the latest reading in this stretch of idleness.
    #[inline]
    pub(super) fn read_clock(&self, mark: &mut Option<Instant>) {
        if self.times_waits.get() {
            crate::sys::unlikely();
            let now = Instant::now();
            WAITED.set(WAITED.get() + (now - mark.replace(now).unwrap_or(now)));
        }
    }

    #[cold]
    pub(super) fn idle(&self, idleness: Idleness) {
        self.monitor.get().into_iter().for_each(|monitor| monitor.idle(idleness));
    }
}

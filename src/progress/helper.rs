//! A thread that makes progress while the program computes.
//!
//! It is dormant until an operation is left pending. It then looks in now and again, with no lock, and steps in only if
//! the program has made no progress since its last look. It leaves when the program is back or nothing is pending.

use super::policy::{FIRST_SLEEP, LONGEST_SLEEP};
use super::{Messages, Progress};
use crate::btl::LocalRanks;
use crate::counters::Counter;
use crate::error::Result;
use crate::sys::futex;
use crate::sys::lock::{self, Entered, Guarded};
use crate::sys::thread::spawn_quiet;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

/// The time between two looks. It doubles while the program makes its own progress, whose CPU each look takes.
const FIRST_PERIOD: Duration = Duration::from_millis(1);
const LONGEST_PERIOD: Duration = Duration::from_millis(16);
/// A program that probes relies on the order in which it takes things in, also if it loses its CPU for a while.
const PERIOD_AFTER_PROBE: Duration = Duration::from_millis(250);

const DORMANT: u32 = 0;
const WATCHING: u32 = 1;
/// It does not wait for the program to stay away.
const SERVING: u32 = 2;

/// What the thread reads with no lock.
#[derive(Default)]
struct Signals {
    state: AtomicU32,
    steps: AtomicU32,
    is_probing: AtomicBool,
}

#[derive(Default)]
pub struct Helper {
    signals: Signals,
    has_thread: Cell<bool>,
    demand: Rc<()>,
}

/// While any of these exists the thread answers at once, for peers that this process has not heard from.
#[derive(Clone)]
pub struct HelperThread {
    _demand: Rc<()>,
}

impl Helper {
    #[inline(always)]
    pub(super) fn note_step(&self) {
        self.signals.steps.store(self.signals.steps.load(Relaxed).wrapping_add(1), Relaxed);
    }

    pub fn note_probe(&self) {
        self.signals.is_probing.store(true, Relaxed);
    }

    fn set_state(&self, state: u32) {
        if self.signals.state.swap(state, Relaxed) < state {
            futex::wake_all(&self.signals.state);
        }
    }

    /// It makes no further step until an operation is left pending again.
    pub fn dismiss(&self) {
        self.set_state(DORMANT);
    }

    /// A long wait needs no watching.
    pub(super) fn dismissed_during(&self, sleep: impl FnOnce()) {
        let is_watching = self.signals.state.compare_exchange(WATCHING, DORMANT, Relaxed, Relaxed).is_ok();
        sleep();
        if is_watching && self.signals.state.load(Relaxed) == DORMANT {
            self.set_state(WATCHING);
        }
    }
}

impl Progress {
    /// An operation is pending, and the call that has started it is about to return.
    #[inline(always)]
    pub fn watch(&'static self, messages: &'static impl Messages) {
        if self.helper.signals.state.load(Relaxed) == DORMANT {
            // Without a thread, the program's later calls make all the progress.
            _ = self.rouse(messages, WATCHING);
        }
    }

    /// Ends the bias of the library lock, for good.
    pub fn start_helper(&'static self, messages: &'static impl Messages) -> Result<HelperThread> {
        lock::share();
        self.rouse(messages, SERVING).map(|()| HelperThread { _demand: self.helper.demand.clone() })
    }

    #[cold]
    #[inline(never)]
    fn rouse(&'static self, messages: &'static impl Messages, state: u32) -> Result<()> {
        self.helper.set_state(state);
        if !self.helper.has_thread.get() {
            let (progress, messages) = (Guarded::new(self), Guarded::new(messages));
            let thread = Thread { signals: &self.helper.signals, local_ranks: self.local_ranks, progress, messages };
            spawn_quiet("starling-serve", move || thread.run())?;
            self.helper.has_thread.set(true);
        }
        Ok(())
    }
}

struct Thread<M: 'static> {
    signals: &'static Signals,
    local_ranks: LocalRanks,
    progress: Guarded<&'static Progress>,
    messages: Guarded<&'static M>,
}

impl<M: Messages> Thread<M> {
    fn run(self) {
        let (Signals { state, steps, is_probing }, mut period) = (self.signals, FIRST_PERIOD);
        loop {
            let before = steps.load(Relaxed);
            match state.load(Relaxed) {
                DORMANT => futex::wait(state, DORMANT, Duration::from_secs(i32::MAX as u64)),
                WATCHING => {
                    futex::wait(state, WATCHING, period);
                    let is_away = steps.load(Relaxed) == before && !self.local_ranks.polling.is_set();
                    period = if is_probing.swap(false, Relaxed) {
                        PERIOD_AFTER_PROBE
                    } else if is_away && self.serve() {
                        FIRST_PERIOD
                    } else {
                        LONGEST_PERIOD.min(2 * period)
                    };
                }
                _ if self.serve() => {}
                _ => std::thread::sleep(FIRST_PERIOD),
            }
        }
    }

    /// Makes progress, and sleeps in between, for as long as that is needed. Says whether anything has moved.
    fn serve(&self) -> bool {
        let Some(mut inside) = lock::try_enter() else { return false };
        let (doorbell, steps) = (self.local_ranks.doorbell, &self.signals.steps);
        let (mut limit, mut has_moved, mut last_step) = (FIRST_SLEEP, false, steps.load(Relaxed));
        while self.is_needed(&inside, steps.load(Relaxed) != last_step || lock::is_contended()) {
            let (progress, messages) = (self.progress.get(&inside), *self.messages.get(&inside));
            let armed = doorbell.arm();
            let moved = progress.step_in_background(messages);
            last_step = steps.load(Relaxed);
            if moved {
                progress.process.counters.count(Counter::HelperSteps);
                (limit, has_moved) = (FIRST_SLEEP, true);
                lock::released(|| ());
                continue;
            }
            messages.arm();
            drop(inside);
            doorbell.sleep(armed, limit);
            limit = (2 * limit).min(LONGEST_SLEEP);
            inside = self.enter_again();
        }
        lock::return_bias(inside);
        has_moved
    }

    /// A thread that only watches has the bias to give back, so it waits its turn. One that serves leaves the program be.
    fn enter_again(&self) -> Entered {
        while self.signals.state.load(Relaxed) == SERVING {
            match lock::try_enter() {
                Some(inside) => return inside,
                None => std::thread::sleep(FIRST_PERIOD),
            }
        }
        lock::enter()
    }

    fn is_needed(&self, inside: &Entered, is_program_back: bool) -> bool {
        let (progress, messages) = (self.progress.get(inside), self.messages.get(inside));
        match self.signals.state.load(Relaxed) {
            DORMANT => false,
            SERVING if Rc::strong_count(&progress.helper.demand) > 1 => true,
            _ => {
                let is_pending = messages.has_operations() || progress.tasks.ready() > 0;
                progress.helper.set_state(if is_pending { WATCHING } else { DORMANT });
                is_pending && !is_program_back
            }
        }
    }
}

//! Progress and waiting: a step moves the messages and then the tasks that they have woken.

mod contention;
mod helper;
mod monitor;
mod policy;
mod task;
mod turns;

pub use helper::HelperThread;
pub use monitor::{Idleness, Monitor, time_waited};
pub use task::{Task, Waiters, poll_once, until, until_woken};
pub use turns::{Turn, Turns};

use crate::btl::LocalRanks;
use crate::counters::Counter;
use crate::process::Process;
use crate::sys::doorbell::Armed;
use crate::sys::lock;
use contention::Contention;
use helper::Helper;
use monitor::Activity;
use nix::time::ClockId;
use policy::{Circumstances, LONGEST_SLEEP, Pause, WaitPolicy};
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};
use task::Tasks;

/// Tests that find nothing before a program is taken to be waiting.
const TESTS_BEFORE_YIELD: u32 = 256;
/// On a shared CPU, these cost a fraction of a context switch, which spares a program that tests between bits of work.
const TESTS_BEFORE_YIELD_OF_SHARED_CPU: u32 = 8;
/// After this many yields with no other rank in between, a rank takes its CPU for its own again.
const LONE_YIELDS: u8 = 8;

/// The message layer, as a wait drives it.
pub trait Messages {
    /// Takes in what has arrived and sends what has room. Says whether anything moved.
    fn poll(&self) -> bool;

    /// Whether the latest poll has left frames behind that had arrived.
    fn has_stopped_short(&self) -> bool;

    fn polls_network(&self) -> bool;

    /// Whether any send or receive has been started and not yet finished with.
    fn has_operations(&self) -> bool;

    /// Whether a peer may be about to read this rank's polling flag.
    fn is_in_rendezvous(&self) -> bool;

    /// Makes whatever may let a message move ring the doorbell.
    fn arm(&self);
}

pub struct Progress {
    pub tasks: &'static Tasks,
    pub activity: Activity,
    pub local_ranks: LocalRanks,
    pub helper: Helper,
    /// Whether the program has ever asked for `MPI_THREAD_MULTIPLE`.
    pub is_threaded: Cell<bool>,
    process: &'static Process,
    /// Waits do not spin while this is above zero: for good if oversubscribed, else while another rank is on this CPU.
    cpu_sharing: Cell<u8>,
    contention: RefCell<Contention>,
    futile_tests: Cell<u32>,
}

/// One unbroken stretch of waiting.
#[derive(Default)]
struct Wait {
    policy: WaitPolicy,
    /// The doorbell was armed before the latest look for work.
    armed: Option<Armed>,
    clock: Option<Instant>,
}

impl Progress {
    pub fn new(process: &'static Process, local_ranks: LocalRanks) -> Progress {
        Progress {
            tasks: Box::leak(Box::default()),
            activity: Activity::default(),
            local_ranks,
            process,
            cpu_sharing: Cell::new(process.is_oversubscribed().into()),
            contention: RefCell::default(),
            futile_tests: Cell::new(0),
            helper: Helper::default(),
            is_threaded: Cell::new(false),
        }
    }

    /// Does not block. Says whether anything moved.
    #[inline]
    pub fn step(&self, messages: &impl Messages) -> bool {
        self.step_with(messages, Tasks::poll_ready)
    }

    /// Below `MPI_THREAD_MULTIPLE`, the program's callbacks are left to its own thread.
    fn step_in_background(&self, messages: &impl Messages) -> bool {
        self.step_with(messages, if self.is_threaded.get() { Tasks::poll_ready } else { Tasks::poll_without_callbacks })
    }

    #[inline(always)]
    fn step_with(&self, messages: &impl Messages, poll_tasks: impl FnOnce(&Tasks) -> bool) -> bool {
        self.helper.note_step();
        let mut moved = messages.poll();
        if self.tasks.ready() > 0 {
            self.process.counters.add(Counter::TaskPolls, self.tasks.ready());
            moved |= poll_tasks(self.tasks);
        }
        if moved {
            self.wake_threads();
        }
        moved
    }

    /// Something has happened in this process that another of its threads may be asleep for.
    #[inline]
    pub fn wake_threads(&self) {
        if lock::is_shared() {
            self.activity.note();
            self.local_ranks.doorbell.ring();
        }
    }

    /// Whether the caller may spin for a moment, and attend to nothing else.
    #[inline(always)]
    pub fn may_spin(&self) -> bool {
        !self.shares_cpu() && !self.tasks.is_running() && self.tasks.ready() == 0
    }

    #[inline(always)]
    fn shares_cpu(&self) -> bool {
        self.cpu_sharing.get() > 0
    }

    #[inline(always)]
    pub fn wait_until<T>(&self, messages: &impl Messages, mut ready: impl FnMut() -> Option<T>) -> T {
        let mut wait = None;
        loop {
            if let Some(result) = ready() {
                self.local_ranks.polling.set(false);
                return result;
            }
            self.wait_a_step(messages, &mut wait);
        }
    }

    /// What a call such as `MPI_Test` does: one look, one step, and another look.
    #[inline]
    pub fn test<T>(&self, messages: &impl Messages, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        ready().or_else(|| {
            // The flag takes a reading of the clock, so it is kept up only while somebody may read it.
            let (polling, is_read) = (self.local_ranks.polling, messages.is_in_rendezvous());
            if is_read && polling.is_set() {
                polling.set(true);
            }
            let moved = self.step(messages);
            if is_read || messages.is_in_rendezvous() {
                polling.set_briefly();
            }
            let result = ready().or_else(|| (messages.has_stopped_short() && self.step(messages)).then(ready)?);
            let tests = if moved || result.is_some() { 0 } else { self.futile_tests.get().wrapping_add(1) };
            self.futile_tests.set(tests);
            let period = if self.shares_cpu() { TESTS_BEFORE_YIELD_OF_SHARED_CPU } else { TESTS_BEFORE_YIELD };
            if tests > 0 && (tests.is_multiple_of(period) || lock::is_contended()) {
                self.pause_testing();
            }
            result
        })
    }

    fn pause_testing(&self) {
        let mut clock = None;
        self.activity.read_clock(&mut clock);
        self.yield_cpu();
        self.activity.read_clock(&mut clock);
        self.activity.idle(Idleness::Polling);
    }

    #[inline(never)]
    fn wait_a_step(&self, messages: &impl Messages, wait: &mut Option<Wait>) {
        self.local_ranks.polling.set(true);
        if self.step(messages) {
            *wait = None;
            return;
        }
        let wait = wait.get_or_insert_default();
        self.activity.read_clock(&mut wait.clock);
        let (is_oversubscribed, polls_network) = (self.process.is_oversubscribed(), messages.polls_network());
        let now = Circumstances { is_oversubscribed, shares_cpu: self.shares_cpu(), polls_network };
        match wait.policy.next(now, || self.contention.borrow().is_present(Instant::now)) {
            Pause::Spin if !lock::is_contended() => std::hint::spin_loop(),
            Pause::Spin | Pause::Yield => self.yield_cpu(),
            Pause::Sleep(limit) => self.sleep(messages, wait, limit),
        }
        self.activity.read_clock(&mut wait.clock);
    }

    fn note_leaving_cpu(&self) {
        if !self.process.is_oversubscribed() {
            let is_shared = self.local_ranks.note_yield();
            self.cpu_sharing.update(|left| if is_shared { LONE_YIELDS } else { left.saturating_sub(1) });
        }
    }

    fn yield_cpu(&self) {
        self.note_leaving_cpu();
        if !self.contention.borrow_mut().should_time_yield() {
            return lock::released(std::thread::yield_now);
        }
        let yielded = lock::released(|| {
            let start = Instant::now();
            std::thread::yield_now();
            start..Instant::now()
        });
        if self.process.is_oversubscribed() {
            let cpu_time = || ClockId::CLOCK_PROCESS_CPUTIME_ID.now().ok().map(Duration::from);
            let while_all_wait = || self.local_ranks.are_all_polling().then(cpu_time)?;
            self.contention.borrow_mut().note_oversubscribed_yield(yielded, self.process.job_size(), while_all_wait);
        } else {
            self.contention.borrow_mut().note_yield(yielded);
        }
    }

    /// The first call only arms the doorbell, so that the caller looks for work once more before the second sleeps.
    #[cold]
    fn sleep(&self, messages: &impl Messages, wait: &mut Wait, limit: Duration) {
        let doorbell = self.local_ranks.doorbell;
        if let Some(armed) = wait.armed {
            self.process.counters.count(Counter::Sleeps);
            messages.arm();
            self.note_leaving_cpu();
            self.activity.idle(Idleness::Asleep);
            let sleep = || lock::released(|| doorbell.sleep(armed, limit));
            if limit == LONGEST_SLEEP { self.helper.dismissed_during(sleep) } else { sleep() }
        } else {
            self.activity.note();
        }
        let armed = doorbell.arm();
        if wait.armed.replace(armed) != Some(armed) {
            wait.policy.shorten_sleep();
        }
    }
}

//! Progress and waiting.

use super::Pml;
use super::introspection::Idleness;
use super::protocol::Protocol;
use super::task::poll_once;
use super::wait_policy::{Circumstances, Pause, WaitPolicy};
use crate::btl::sm::Sm;
use crate::error::Result;
use crate::sys::doorbell::Armed;
use crate::sys::watcher::Watcher;
use crate::sys::{caches, lock, spin};
use nix::time::ClockId;
use std::pin::pin;
use std::time::{Duration, Instant};

/// A receive that takes the fast path makes room without waking anybody, so those who wait for room look this often.
const NAP_WITH_BACKLOG: Duration = Duration::from_millis(10);
/// Calls that find nothing before a program that polls is taken to be waiting.
const POLLS_BEFORE_YIELD: u32 = 256;
/// Together these cost a fraction of a context switch, which spares a program that polls between small pieces of work.
const CROWDED_POLLS_BEFORE_YIELD: u32 = 8;
/// After this many yields with no neighbour in between, a rank takes its CPU for its own again.
const LONE_YIELDS: u8 = 8;
/// The fewest and the most short messages of one sender for which a receiver holds back.
const LEAST_STREAM: usize = 8;
const LONGEST_STREAM: usize = 64;

#[derive(Default)]
struct Waiter {
    wait_policy: WaitPolicy,
    /// The doorbell was armed before the latest look for work.
    armed: Option<Armed>,
    clock: Option<Instant>,
}

impl Pml {
    /// Moves messages and tasks on by a step, without blocking. Says whether anything moved.
    #[inline]
    pub fn progress(&self) -> bool {
        let advanced = self.endpoint.borrow_mut().advance();
        let mut moved = self.or_die(advanced);
        if !self.tasks.is_empty() {
            moved |= self.tasks.poll_all();
        }
        if moved {
            self.wake_threads();
        }
        moved
    }

    /// Goes on where the latest step of progress has stopped short at the end of a receive. Says whether anything moved.
    #[inline]
    pub(super) fn catch_up(&self) -> bool {
        let is_sated = self.endpoint.borrow().protocol.is_sated;
        is_sated && self.progress()
    }

    /// Polls the future at once, then in every step of progress.
    pub fn spawn(&self, future: impl Future<Output = ()> + 'static) {
        self.tasks.spawn(future);
    }

    /// Like [`spawn`](Self::spawn), for work that others wait on. An error is fatal: no call is there to return it.
    pub fn serve(&'static self, work: impl Future<Output = Result<()>> + 'static) {
        self.spawn(async { self.or_die(work.await) });
    }

    /// Something has happened in this process that another of its threads may be asleep for.
    #[inline]
    pub fn wake_threads(&self) {
        if lock::is_shared() {
            self.introspection.stir();
            self.doorbell.ring();
        }
    }

    #[inline]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        self.wait_until(|| poll_once(future.as_mut()))
    }

    #[inline]
    pub fn wait_until<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        let mut waiter = Waiter::default();
        loop {
            if let Some(result) = ready() {
                self.presence.leave();
                return result;
            }
            self.wait_a_step(&mut waiter);
        }
    }

    /// What a call such as `MPI_Test` does: one look, one step of progress, and another look.
    #[inline]
    pub fn test<T>(&self, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        ready().or_else(|| {
            let is_needed = self.endpoint.borrow().has_offer_in_hand();
            if is_needed && self.presence.is_attentive() {
                self.presence.stay();
            }
            let moved = self.progress();
            if is_needed || self.endpoint.borrow().has_offer_in_hand() {
                self.presence.linger();
            }
            let result = ready().or_else(|| self.catch_up().then(ready)?);
            self.futile_polls.set(if moved || result.is_some() { 0 } else { self.futile_polls.get().wrapping_add(1) });
            let polls = self.futile_polls.get();
            let period = if self.shares_cpu() { CROWDED_POLLS_BEFORE_YIELD } else { POLLS_BEFORE_YIELD };
            if polls > 0 && (polls.is_multiple_of(period) || lock::is_contended()) {
                self.pause_polling();
            }
            result
        })
    }

    /// What `MPI_Iprobe` does. Once the program uses nonblocking collectives, a message is reported by the call after
    /// the one that takes it in.
    ///
    /// Sparse exchanges probe until their `MPI_Ibarrier` is over, and many go straight on to the next exchange on the
    /// same tag. The delay lets the program test its barrier before it sees a message that was sent after that.
    pub fn test_probe<T>(&self, peek: impl FnOnce() -> Option<T>, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        if !self.delays_probes.get() {
            return peek().or_else(|| self.test(look));
        }
        look().or_else(|| self.test(|| None))
    }

    pub fn delay_probes(&self) {
        self.delays_probes.set(true);
    }

    /// For a wait that has just ended `taken` requests, and needs `awaited` more. A receiver at the heels of a stream
    /// takes each slot away as it is being written. So this pauses once for each message still to come, which is less
    /// time than they take.
    #[inline]
    pub fn let_sender_gain(&self, taken: usize, awaited: usize) {
        if awaited >= LEAST_STREAM && !self.shares_cpu() && !lock::is_shared() && !caches::here().is_mesh {
            let endpoint = self.endpoint.borrow();
            let Protocol { posted, ops, peers, .. } = &endpoint.protocol;
            if peers.busy.is_empty() && endpoint.router.sm.as_ref().is_none_or(|sm| sm.has_caught_up(taken)) {
                let run = posted.short_run(ops, awaited.min(LONGEST_STREAM));
                if run >= LEAST_STREAM {
                    spin::pause(run as u32);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn shares_cpu(&self) -> bool {
        self.cpu_sharing.get() > 0
    }

    fn leave_cpu(&self) {
        if !self.is_crowded {
            let is_shared = self.endpoint.borrow().router.sm.as_ref().is_some_and(Sm::leave_cpu);
            self.cpu_sharing.update(|left| if is_shared { LONE_YIELDS } else { left.saturating_sub(1) });
        }
    }

    fn yield_cpu(&self) {
        self.leave_cpu();
        if !self.contention.borrow_mut().should_time_yield() {
            return lock::released(std::thread::yield_now);
        }
        let yielded = lock::released(|| {
            let start = Instant::now();
            std::thread::yield_now();
            start..Instant::now()
        });
        if self.is_crowded {
            self.contention.borrow_mut().note_yield_in_crowd(yielded, self.job_size, || self.cpu_time_while_all_wait());
        } else {
            self.contention.borrow_mut().note_yield(yielded);
        }
    }

    #[cold]
    fn cpu_time_while_all_wait(&self) -> Option<Duration> {
        self.endpoint.borrow().router.sm.as_ref().filter(|sm| sm.are_all_attentive())?;
        ClockId::CLOCK_PROCESS_CPUTIME_ID.now().ok().map(Duration::from)
    }

    fn pause_polling(&self) {
        let mut clock = None;
        self.introspection.read_clock(&mut clock);
        self.yield_cpu();
        self.introspection.read_clock(&mut clock);
        self.introspection.idle(Idleness::Polling);
    }

    fn wait_a_step(&self, waiter: &mut Waiter) {
        self.presence.stay();
        if self.progress() {
            *waiter = Waiter::default();
            return;
        }
        self.introspection.read_clock(&mut waiter.clock);
        let polls_network = self.endpoint.borrow().router.network_is_open();
        let now = Circumstances { is_crowded: self.is_crowded, shares_cpu: self.shares_cpu(), polls_network };
        match waiter.wait_policy.next(now, || self.contention.borrow().are_about(Instant::now)) {
            Pause::Spin if !lock::is_contended() => std::hint::spin_loop(),
            Pause::Spin | Pause::Yield => self.yield_cpu(),
            Pause::Sleep(nap) => self.sleep(waiter, nap),
        }
        self.introspection.read_clock(&mut waiter.clock);
    }

    /// The first call only arms the doorbell, so that the caller looks for work once more before the second sleeps.
    #[cold]
    fn sleep(&self, waiter: &mut Waiter, mut nap: Duration) {
        if let Some(armed) = waiter.armed {
            if !self.endpoint.borrow().protocol.peers.busy.is_empty() {
                nap = nap.min(NAP_WITH_BACKLOG);
            }
            self.prepare_to_sleep();
            self.leave_cpu();
            self.introspection.idle(Idleness::Asleep);
            lock::released(|| self.doorbell.sleep(armed, nap));
        } else {
            self.introspection.stir();
        }
        let armed = self.doorbell.arm();
        if waiter.armed.replace(armed) != Some(armed) {
            waiter.wait_policy.shorten_nap();
        }
    }

    /// Makes the network ring the doorbell too, and the neighbours that have no room.
    pub(super) fn prepare_to_sleep(&self) {
        let mut endpoint = self.endpoint.borrow_mut();
        endpoint.counters.sleeps += 1;
        endpoint.protocol.peers.busy.iter().for_each(|&peer| endpoint.router.await_room(peer));
        if let Some(descriptor) = endpoint.router.network.readiness() {
            self.watcher.get_or_init(|| self.or_die(Watcher::start(descriptor, self.doorbell))).watch();
        }
    }
}

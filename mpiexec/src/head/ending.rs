//! Which jobs are being brought down, by which timetable, and the status that `mpiexec` will exit with.

use nix::sys::signal::Signal::{self, SIGKILL, SIGTERM};
use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

/// As long as Slurm and Kubernetes wait between SIGTERM and SIGKILL.
pub const DEFAULT_GRACE: Duration = Duration::from_secs(30);
/// Ranks often fail together, and the one that explains why may not be the first. So all get a moment to speak.
const LAST_WORDS: Duration = Duration::from_millis(100);
const GRACE_AFTER_FAILURE: Duration = Duration::from_millis(400);
/// How long to wait for processes that even SIGKILL has not ended, as on a host that no longer answers.
const AFTER_KILL: Duration = Duration::from_secs(4);
const AFTER_SECOND_SIGNAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Endings {
    /// That of the first thing to go wrong.
    pub status: Option<u8>,
    /// Of all jobs.
    whole: Option<Timetable>,
    /// Of jobs that have failed while others go on.
    single: BTreeMap<u32, Timetable>,
    /// The ranks are not failing but being stopped, and may be saving their work.
    has_grace: bool,
    /// The user has sent a signal.
    was_asked_for: bool,
    /// Until then ranks may be writing a checkpoint, which one that exits after its own must not cut short.
    checkpoint_deadline: Option<Instant>,
}

/// When to send each signal. The last step has none: it is when to stop waiting.
struct Timetable(VecDeque<(Instant, Option<Signal>)>);

impl Timetable {
    /// Each step is due this long after the one before.
    fn new<const N: usize>(steps: [(Duration, Option<Signal>); N]) -> Timetable {
        let mut time = Instant::now();
        let steps = steps.map(|(delay, signal)| {
            time += delay;
            (time, signal)
        });
        Timetable(steps.into())
    }

    fn terminating(delay: Duration, grace: Duration) -> Timetable {
        Timetable::new([(delay, Some(SIGTERM)), (grace, Some(SIGKILL)), (AFTER_KILL, None)])
    }

    fn has_sent_nothing(&self) -> bool {
        matches!(self.0.front(), Some((_, Some(SIGTERM))))
    }
}

impl Endings {
    /// Whether all jobs are ending.
    pub fn has_begun(&self) -> bool {
        self.whole.is_some()
    }

    pub fn includes(&self, job: u32) -> bool {
        self.has_begun() || self.single.contains_key(&job)
    }

    pub fn end_job(&mut self, job: u32) {
        let timetable = self.after_failure();
        self.single.entry(job).or_insert(timetable);
    }

    pub fn end_all(&mut self) {
        let timetable = self.after_failure();
        self.whole.get_or_insert(timetable);
        self.single.clear();
    }

    fn after_failure(&self) -> Timetable {
        let saving = self.checkpoint_deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        Timetable::terminating(saving.unwrap_or_default().max(LAST_WORDS), GRACE_AFTER_FAILURE)
    }

    /// As [`end_all`](Self::end_all), with this long between SIGTERM and SIGKILL.
    pub fn stop_all(&mut self, grace: Duration) {
        self.whole = Some(Timetable::terminating(LAST_WORDS, grace));
        self.has_grace = true;
    }

    /// The ranks are being passed a signal that may ask for a checkpoint. A scheduler may have reached some already.
    pub fn allow_checkpoint(&mut self, grace: Duration) {
        if self.has_grace || self.whole.as_ref().is_some_and(|whole| !whole.has_sent_nothing()) {
            return;
        }
        let was_allowed = self.checkpoint_deadline.is_some_and(|deadline| Instant::now() < deadline);
        self.checkpoint_deadline = Some(Instant::now() + grace);
        if self.has_begun() && !was_allowed {
            self.whole = Some(self.after_failure());
        }
    }

    /// The ranks are being passed a signal that ends the job, or else it is the second one, which ends it at once.
    pub fn signalled(&mut self, signal: Signal, grace: Duration) {
        self.status.get_or_insert(128 + signal as u8);
        // A scheduler may reach the ranks first. The death of one is then no reason to hurry the others.
        let is_first = self.whole.as_ref().is_none_or(Timetable::has_sent_nothing);
        self.whole = Some(match is_first {
            true => Timetable::new([(grace, Some(SIGKILL)), (AFTER_KILL, None)]),
            false => Timetable::new([(Duration::ZERO, Some(SIGKILL)), (AFTER_SECOND_SIGNAL, None)]),
        });
        (self.has_grace, self.was_asked_for) = (true, true);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.whole.iter().chain(self.single.values()).filter_map(|timetable| Some(timetable.0.front()?.0)).min()
    }

    /// The signals to send now, each with its job unless it is for all.
    pub fn take_due(&mut self, now: Instant) -> Vec<(Option<u32>, Signal)> {
        let single = self.single.iter_mut().map(|(&job, timetable)| (Some(job), timetable));
        let all = self.whole.iter_mut().map(|timetable| (None, timetable)).chain(single);
        all.filter_map(|(job, timetable)| Some((job, timetable.0.pop_front_if(|(time, _)| *time <= now)?.1?))).collect()
    }

    pub fn has_grace(&self) -> bool {
        self.has_grace
    }

    pub fn has_given_up(&self) -> bool {
        self.whole.as_ref().is_some_and(|whole| whole.0.is_empty())
    }

    /// Output waits for its reader however long that takes, unless the user has asked us to stop.
    pub fn abandons_output(&self) -> bool {
        self.was_asked_for && self.has_given_up()
    }
}

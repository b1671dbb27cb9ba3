//! The timetable by which a failed job is brought down.

use nix::sys::signal::Signal;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub enum Step {
    Send(Signal),
    /// Stop waiting for processes that even SIGKILL has not ended, as on a host that no longer answers.
    GiveUp,
}

// Each step is due this many milliseconds after its timetable begins.

/// Ranks often fail together, and the one that explains why may not be the first. So all get a moment to speak.
const AFTER_FAILURE: &[(u64, Step)] =
    &[(100, Step::Send(Signal::SIGTERM)), (500, Step::Send(Signal::SIGKILL)), (5000, Step::GiveUp)];
/// Begins when the ranks' time to save their work is over.
const AFTER_GRACE: &[(u64, Step)] = &[(0, Step::Send(Signal::SIGKILL)), (3000, Step::GiveUp)];
const AT_ONCE: &[(u64, Step)] = &[(0, Step::Send(Signal::SIGKILL)), (500, Step::GiveUp)];

/// As long as Slurm and Kubernetes wait between SIGTERM and SIGKILL.
pub const DEFAULT_GRACE: Duration = Duration::from_secs(30);

pub struct Ending {
    pub status: u8,
    /// By a signal from the user.
    pub was_asked_for: bool,
    steps: VecDeque<(Instant, Step)>,
}

impl Ending {
    pub fn after_failure(status: u8) -> Ending {
        Ending { status, was_asked_for: false, steps: schedule(Duration::ZERO, AFTER_FAILURE) }
    }

    pub fn after_signal(signal: Signal, grace: Duration) -> Ending {
        Ending { status: 128 + signal as u8, was_asked_for: true, steps: schedule(grace, AFTER_GRACE) }
    }

    pub fn hurry(&mut self) {
        self.was_asked_for = true;
        self.steps = schedule(Duration::ZERO, AT_ONCE);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.steps.front().map(|&(time, _)| time)
    }

    pub fn due(&mut self, now: Instant) -> Option<Step> {
        self.steps.pop_front_if(|(time, _)| *time <= now).map(|(_, step)| step)
    }

    pub fn has_given_up(&self) -> bool {
        self.steps.is_empty()
    }
}

fn schedule(delay: Duration, steps: &[(u64, Step)]) -> VecDeque<(Instant, Step)> {
    let start = Instant::now() + delay;
    steps.iter().map(|&(milliseconds, step)| (start + Duration::from_millis(milliseconds), step)).collect()
}

//! Makes sense of the ranks' notes. `docs/debugging.md` shows the results.

mod cycle;
mod inquest;
mod report;
mod symbols;
mod words;

use crate::orders::{Failure, Who};
use inquest::{Inquest, Verdict};
use starling::comm::wire;
use starling::diagnose::notes::{Letter, Note};
use std::time::Instant;
use words::Words;

/// What the head is to do.
pub enum Advice {
    Question(Who),
    Say(String),
    Fail(Failure),
}

#[derive(Default)]
pub struct Diagnosis {
    inquest: Inquest,
    words: Words,
    keeps_deadlocked: bool,
    /// What follows the report that is being gathered.
    pending_failure: Option<Failure>,
    advice: Vec<Advice>,
}

impl Diagnosis {
    pub fn new(keeps_deadlocked: bool) -> Diagnosis {
        Diagnosis { keeps_deadlocked, ..Diagnosis::default() }
    }

    pub fn hear(&mut self, who: Who, letter: &[u8]) -> Result<(), Failure> {
        let Letter { from, note } = wire::decode(letter).map_err(|cause| Failure::new(1, cause))?;
        self.words.jobs.insert(from.job, who.job);
        match note {
            Note::Stalled => self.inquest.stalled(who),
            Note::Snapshot(snapshot) => self.inquest.answered(who, from, snapshot),
            Note::Finished(frames) => self.inquest.finished(from, frames),
        }
        Ok(())
    }

    /// An MPI process has ended.
    pub fn left(&mut self, who: Who) {
        self.inquest.left(who);
    }

    /// Reports on the ranks in a moment, whatever they are doing, and then fails if it is given a reason to.
    pub fn request_report(&mut self, in_mpi: Vec<Who>, then: Option<Failure>) {
        self.pending_failure = self.pending_failure.take().or(then);
        self.advice.extend(self.inquest.demand(in_mpi).into_iter().map(Advice::Question));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.inquest.deadline()
    }

    /// `running` are the ranks that have not exited, ascending.
    pub fn advise(&mut self, running: impl Iterator<Item = Who> + Clone) -> Vec<Advice> {
        if let Some(verdict) = self.inquest.conclude(running.clone()) {
            self.announce(verdict, running.clone().collect());
        }
        self.advice.extend(self.inquest.follow_up(running).into_iter().map(Advice::Question));
        std::mem::take(&mut self.advice)
    }

    fn announce(&mut self, verdict: Verdict, running: Vec<Who>) {
        let details = report::describe(self.inquest.answers(), &running, &mut self.words);
        let headline = match verdict {
            Verdict::Certain => "deadlock: every rank is blocked, and no message is on its way".into(),
            Verdict::Possible(doubt) => format!("possible deadlock: every rank is blocked, but {doubt}"),
            Verdict::Demanded => "what the ranks are waiting for:".into(),
        };
        self.advice.push(match self.pending_failure.take() {
            Some(failure) if self.inquest.answers().is_empty() => Advice::Fail(failure),
            Some(failure) => Advice::Fail(Failure::new(failure.status, format_args!("{}{details}", failure.message))),
            None if verdict == Verdict::Certain && !self.keeps_deadlocked => {
                Advice::Fail(Failure::new(1, headline + &details))
            }
            None => Advice::Say(format!("mpiexec: {headline}{details}")),
        });
    }
}

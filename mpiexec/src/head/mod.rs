//! The process that the user started: it waits for whatever happens next, until the job is over.

mod ending;
mod exchange;
mod fleet;
mod input;
mod jobs;
mod output;
mod remote;
mod roster;
mod spawner;

use crate::diagnose::{Advice, Diagnosis};
use crate::options::Options;
use crate::orders::{Event, Failure, Who};
use crate::readiness::Interests;
use crate::signals::{self, Signals};
use anyhow::Result;
use ending::{Ending, Step};
use fleet::Machine;
use input::Forwarder;
use jobs::Jobs;
use nix::sys::signal::Signal::{self, *};
use output::Output;
pub use spawner::{Spawner, hear_outsider};
use starling::settings;
use starling::wireup::protocol::{Notice, Request, exit_status};
use std::io::{ErrorKind, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

/// As `timeout` gives.
const TIMED_OUT: u8 = 124;
/// How long a rank's exit status may take to follow the end of its MPI process.
const STATUS_DELAY: Duration = Duration::from_millis(200);
/// How long to wait for more output from processes that the ranks have left behind.
const LINGER: Duration = Duration::from_millis(200);

struct Head {
    jobs: Jobs,
    diagnosis: Diagnosis,
    output: Output,
    input: Forwarder,
    signals: Signals,
    grace: Duration,
    time_limit: Option<(Instant, Duration)>,
    /// The first MPI process to vanish, and what to say if its exit status has not come by then.
    suspect: Option<(Instant, Who, Failure)>,
    ending: Option<Ending>,
}

/// Gives the job's exit status.
pub fn run(mut options: Options, spawner: Option<(Spawner, Vec<u8>)>) -> Result<u8> {
    let apps = std::mem::take(&mut options.apps);
    let is_one_rank = matches!(&apps[..], [app] if app.ranks == Some(1));
    let mut output = Output::new(options.label, is_one_rank || std::io::stdout().is_terminal());
    if !options.ignored.is_empty() {
        output.say(&format!("mpiexec: ignoring what tunes other MPI libraries: {}", options.ignored.join(", ")));
    }
    let given = options.environment.iter().chain(apps.iter().flat_map(|app| &app.environment)).cloned();
    for warning in settings::misspellings(std::env::vars_os().chain(given).map(|(name, _)| name)) {
        output.say(&format!("mpiexec: {warning}"));
    }
    let hangup = (!signals::is_ignored(SIGHUP)).then_some(SIGHUP);
    let mut head = Head {
        output,
        diagnosis: Diagnosis::new(&options, &apps)?,
        input: Forwarder::new(),
        signals: Signals::catch([SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP].into_iter().chain(hangup))?,
        grace: options.grace.unwrap_or(ending::DEFAULT_GRACE),
        time_limit: options.timeout.map(|limit| (Instant::now() + limit, limit)),
        suspect: None,
        ending: None,
        jobs: Jobs::new(options)?,
    };
    head.jobs.launch(apps, spawner)?;
    head.supervise()?;
    Ok(head.ending.map_or(0, |ending| ending.status))
}

impl Head {
    fn supervise(&mut self) -> Result<()> {
        self.handle_events();
        while self.jobs.are_running() && !self.has_given_up() {
            self.turn(None)?;
        }
        let mut limit = Instant::now() + LINGER;
        while self.jobs.may_write_more() && Instant::now() < limit && !self.is_unwanted() {
            let was_held_up = !self.output.has_room();
            self.turn(Some(limit))?;
            if was_held_up {
                limit = Instant::now() + LINGER;
            }
        }
        self.output.release_unfinished();
        self.diagnosis.finish(self.jobs.first_size(), self.ending.is_none());
        self.take_advice();
        self.write();
        while self.output.next_descriptor().is_some() && !self.is_unwanted() {
            self.turn(None)?;
        }
        Ok(())
    }

    fn has_given_up(&self) -> bool {
        self.ending.as_ref().is_some_and(Ending::has_given_up)
    }

    /// Output waits for its reader however long that takes, unless the user has asked us to stop.
    fn is_unwanted(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.was_asked_for && ending.has_given_up())
    }

    /// Waits for something to happen, and deals with it.
    fn turn(&mut self, limit: Option<Instant>) -> Result<()> {
        let mut interests = Interests::default();
        interests.read(self.signals.as_fd());
        self.output.next_descriptor().into_iter().for_each(|descriptor| interests.write(descriptor));
        let deadlines = [
            limit,
            self.jobs.fleet.watch(&mut interests, self.output.has_room()),
            self.input.watch(&mut interests),
            self.output.prompts_due(),
            self.diagnosis.deadline().filter(|_| self.ending.is_none()),
            self.time_limit.map(|(time, _)| time),
            self.suspect.as_ref().map(|(time, ..)| *time),
            self.ending.as_ref().and_then(Ending::deadline),
        ];
        let ready = interests.wait(deadlines.into_iter().flatten().min())?;
        if ready.has(self.signals.as_fd()) {
            self.signals.arrived().into_iter().try_for_each(|signal| self.forward(signal))?;
        }
        if let Some(bytes) = self.input.read(&ready) {
            self.jobs.give_input(bytes);
        }
        if let Err(cause) = self.jobs.fleet.attend(&ready, self.output.has_room()) {
            self.fail(Failure::new(1, cause));
        }
        self.handle_events();
        self.keep_time();
        self.take_advice();
        if self.ending.is_some() {
            self.jobs.fleet.call_off(None, &Failure::new(1, "the job is ending"));
            self.handle_events();
        }
        self.write();
        Ok(())
    }

    fn handle_events(&mut self) {
        while let events = self.jobs.fleet.take_events()
            && !events.is_empty()
        {
            for (machine, event) in events {
                if let Err(failure) = self.handle(machine, event) {
                    self.fail(failure);
                }
            }
        }
    }

    fn handle(&mut self, machine: Machine, event: Event) -> Result<(), Failure> {
        match event {
            Event::Started { job, ranks, failure } => self.jobs.started(machine, job, ranks, failure)?,
            Event::Output(who, stream, bytes) => {
                self.output.add(who, stream, &bytes);
                if bytes.is_empty() {
                    self.jobs.stream_closed();
                }
            }
            Event::Request(who, Request::Note(letter)) => self.diagnosis.hear(who, &letter)?,
            Event::Request(who, request) => {
                if let Request::Abort { code, message } = &request {
                    self.abort(*code, message);
                }
                self.jobs.serve(who, request)?;
            }
            Event::Left(who) => {
                self.diagnosis.left(who);
                if let Err(failure) = self.jobs.left(who) {
                    self.suspect.get_or_insert((Instant::now() + STATUS_DELAY, who, failure));
                }
            }
            Event::Exited(who, status) => self.exited(who, ExitStatus::from_raw(status)),
            Event::Lost(failure) => self.jobs.lost(machine, &failure)?,
            Event::WantsInput => self.input.is_wanted = true,
        }
        Ok(())
    }

    fn abort(&mut self, code: i32, message: &str) {
        // A rank that has vanished is the cause; this abort will be about having lost it.
        if self.ending.is_none() && self.suspect.is_none() {
            self.output.release_unfinished();
            self.output.say(message);
            self.ending = Some(Ending::after_failure(exit_status(code)));
        }
    }

    fn exited(&mut self, who: Who, status: ExitStatus) {
        let suspicion = self.suspect.take_if(|(_, suspect, _)| *suspect == who).map(|(.., failure)| failure);
        if let Some(failure) = self.jobs.exited(who, status).err().or(suspicion)
            && self.suspect.is_none()
        {
            self.fail(failure);
        }
    }

    /// Only the first failure counts: the later ones follow from it.
    fn fail(&mut self, failure: Failure) {
        if self.ending.is_none() {
            self.output.release_unfinished();
            self.output.say(&format!("mpiexec: {}", failure.message));
            self.ending = Some(Ending::after_failure(failure.status));
        }
    }

    fn forward(&mut self, signal: Signal) -> Result<()> {
        if signal == SIGQUIT {
            self.diagnosis.request_report(self.jobs.in_mpi(), None);
            return Ok(());
        }
        self.jobs.fleet.signal(None, signal);
        match (signal, &mut self.ending) {
            (SIGUSR1 | SIGUSR2, _) => {}
            (SIGTSTP, _) => {
                nix::sys::signal::raise(SIGSTOP)?;
                self.jobs.fleet.signal(None, SIGCONT);
            }
            (_, None) => self.ending = Some(Ending::after_signal(signal, self.grace)),
            (_, Some(ending)) => ending.hurry(),
        }
        Ok(())
    }

    fn keep_time(&mut self) {
        let now = Instant::now();
        if let Some((_, limit)) = self.time_limit.take_if(|(time, _)| *time <= now) {
            let message = format!("the job has reached its time limit of {} s", limit.as_secs());
            self.diagnosis.request_report(self.jobs.in_mpi(), Some(Failure::new(TIMED_OUT, message)));
        }
        if let Some((.., failure)) = self.suspect.take_if(|(time, ..)| *time <= now) {
            self.fail(failure);
        }
        if self.output.prompts_due().is_some_and(|time| time <= now) {
            self.output.release_unfinished();
        }
        if let Some(Step::Send(signal)) = self.ending.as_mut().and_then(|ending| ending.due(now)) {
            self.jobs.fleet.signal(None, signal);
        }
    }

    fn take_advice(&mut self) {
        if self.ending.is_none() {
            self.diagnosis.watch(self.jobs.running());
        }
        for advice in self.diagnosis.take_advice() {
            match advice {
                Advice::Question(who) => self.jobs.notify(who, Notice::Question),
                Advice::Say(text) => self.output.say(&text),
                Advice::Fail(failure) => self.fail(failure),
            }
        }
    }

    fn write(&mut self) {
        while let Err(cause) = self.output.write() {
            match cause.kind() {
                // As in `mpiexec ... | head`, where nobody wants a message.
                ErrorKind::BrokenPipe => drop(self.ending.get_or_insert(Ending::after_failure(128 + SIGPIPE as u8))),
                _ => self.fail(Failure::new(1, format_args!("cannot write the job's output: {cause}"))),
            }
        }
    }
}

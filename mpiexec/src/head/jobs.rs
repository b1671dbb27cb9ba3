//! The jobs: launches them, answers their ranks, and judges how they end.

use super::exchange::{Exchange, Names};
use super::fleet::{Fleet, LOCAL, Machine};
use super::roster::Roster;
use super::spawner::Spawner;
use crate::options::Options;
use crate::orders::{Failure, Input, Launch, Order, Who};
use crate::placement;
use anyhow::Result;
use nix::sys::signal::Signal;
use starling::settings::Settings;
use starling::wireup::layout::Layout;
use starling::wireup::protocol::{App, Description, Reply, Request};
use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::process::ExitStatus;

struct Job {
    machines: Vec<Machine>,
    roster: Roster,
    exchange: Exchange,
    /// Who waits to hear that all of this job's ranks have joined.
    spawner: Option<Spawner>,
    /// It could not be spawned in full. Its spawner has been told, so its end is no failure.
    is_abandoned: bool,
}

pub struct Jobs {
    pub fleet: Fleet,
    options: Options,
    jobs: Vec<Job>,
    names: Names,
    open_streams: isize,
}

impl Jobs {
    pub fn new(options: Options) -> Result<Jobs> {
        Ok(Jobs { fleet: Fleet::new()?, options, jobs: Vec::new(), names: Names::default(), open_streams: 0 })
    }

    pub fn launch(&mut self, mut apps: Vec<App>, spawner: Option<(Spawner, Vec<u8>)>) -> Result<()> {
        let mut ranks_per_host = None;
        for app in &mut apps {
            app.environment.splice(..0, self.options.environment.iter().cloned());
            ranks_per_host = ranks_per_host.or(settings_of(app)?.ranks_per_host);
        }
        let placement = placement::place(&apps)?;
        let machines = vec![LOCAL; placement.apps.len()];
        let universe_size = placement.slots.max(machines.len() as u32);
        let (spawner, parent) = spawner.unzip();
        let description =
            Description { parent, ..Description::new(Layout::new(&machines, ranks_per_host), universe_size)? };
        let input = match spawner {
            Some(_) => Input::Nothing,
            None if machines[0] == LOCAL && !std::io::stdin().is_terminal() => Input::Inherited,
            None => Input::Forwarded,
        };
        let (job, terminal) = (self.jobs.len() as u32, std::io::stdout().is_terminal());
        let used: BTreeSet<Machine> = machines.iter().copied().collect();
        for &machine in &used {
            let ranks =
                (0..).zip(placement.apps.iter().copied()).filter(|&(rank, _)| machines[rank as usize] == machine);
            let launch = Launch {
                job,
                description: description.clone(),
                apps: apps.clone(),
                ranks: ranks.collect(),
                input,
                terminal,
            };
            self.fleet.send(machine, Order::Start(launch));
        }
        let roster = Roster::new(job, machines.len());
        self.jobs.push(Job { machines, roster, exchange: Exchange::default(), spawner, is_abandoned: false });
        Ok(())
    }

    pub fn are_running(&self) -> bool {
        self.jobs.iter().any(|job| job.roster.is_running())
    }

    pub fn may_write_more(&self) -> bool {
        self.open_streams > 0
    }

    pub fn stream_closed(&mut self) {
        self.open_streams -= 1;
    }

    pub fn give_input(&mut self, bytes: Vec<u8>) {
        self.fleet.send(self.jobs[0].machines[0], Order::Input(bytes));
    }

    pub fn started(
        &mut self,
        machine: Machine,
        number: u32,
        ranks: usize,
        failure: Option<Failure>,
    ) -> Result<(), Failure> {
        self.open_streams += 2 * ranks as isize;
        let job = &mut self.jobs[number as usize];
        let Some(failure) = failure else { return Ok(()) };
        for (rank, _) in (0..).zip(&job.machines).filter(|&(_, &other)| other == machine).skip(ranks) {
            job.roster.strike(rank);
        }
        self.blame(number, machine, failure)
    }

    /// A job that fails before all its ranks have joined fails its spawner's call, and nothing else.
    fn blame(&mut self, number: u32, machine: Machine, failure: Failure) -> Result<(), Failure> {
        let failure = self.locate(failure, machine);
        let job = &mut self.jobs[number as usize];
        let Some(spawner) = job.spawner.take() else { return if job.is_abandoned { Ok(()) } else { Err(failure) } };
        job.is_abandoned = true;
        self.fleet.signal(Some(number), Signal::SIGKILL);
        self.answer(spawner, Err(failure.message));
        Ok(())
    }

    fn answer(&mut self, spawner: Spawner, reply: Reply) {
        match spawner {
            Spawner::Rank(who) => self.reply(who, reply),
            Spawner::Outsider => super::spawner::answer_outsider(&reply),
        }
    }

    pub fn serve(&mut self, who: Who, request: Request) -> Result<(), Failure> {
        let job = &mut self.jobs[who.job as usize];
        let round = job.roster.round_of(who.rank);
        let replies = match request {
            Request::Join => {
                let outcome = job.roster.joined(who.rank);
                if let Some(spawner) = job.spawner.take_if(|_| job.roster.have_all_joined()) {
                    self.answer(spawner, Ok(Vec::new()));
                }
                return if self.jobs[who.job as usize].is_abandoned { Ok(()) } else { outcome };
            }
            Request::Finalize | Request::Abort { .. } => {
                job.roster.excuse(who.rank);
                Vec::new()
            }
            Request::Publish { key, value } => job.exchange.publish((round, who.rank, key), value),
            Request::Lookup { rank, key } => job.exchange.lookup(who, (round, rank, key)),
            Request::Fence => job.exchange.fence(who, job.roster.size()),
            Request::Spawn { apps, parent } => match self.launch(apps, Some((Spawner::Rank(who), parent))) {
                Ok(()) => Vec::new(),
                Err(cause) => vec![(who, Err(format!("{cause:#}")))],
            },
            Request::PublishName { service, port } => vec![(who, self.names.publish(service, port))],
            Request::UnpublishName { service, port } => vec![(who, self.names.unpublish(&service, &port))],
            Request::LookupName { service } => vec![(who, self.names.lookup(&service))],
        };
        replies.into_iter().for_each(|(who, reply)| self.reply(who, reply));
        Ok(())
    }

    fn reply(&mut self, who: Who, reply: Reply) {
        self.fleet.send(self.jobs[who.job as usize].machines[who.rank as usize], Order::Reply(who, reply));
    }

    /// An MPI process has gone. Gives the failure to report unless its rank's exit status soon tells more.
    pub fn left(&mut self, who: Who) -> Result<(), Failure> {
        let job = &mut self.jobs[who.job as usize];
        job.roster.left(who.rank);
        if !job.roster.is_active(who.rank) || job.is_abandoned {
            return Ok(());
        }
        let machine = job.machines[who.rank as usize];
        Err(self.locate(Failure::new(1, format_args!("{who} ended without calling MPI_Finalize")), machine))
    }

    pub fn exited(&mut self, who: Who, status: ExitStatus) -> Result<(), Failure> {
        let job = &mut self.jobs[who.job as usize];
        let machine = job.machines[who.rank as usize];
        match job.roster.exited(who.rank, status) {
            Err(failure) => self.blame(who.job, machine, failure),
            Ok(()) if job.spawner.is_some() => {
                self.blame(who.job, machine, Failure::new(1, format_args!("{who} exited without calling MPI_Init")))
            }
            Ok(()) => Ok(()),
        }
    }

    fn locate(&self, failure: Failure, machine: Machine) -> Failure {
        Failure { message: failure.message + &self.fleet.whereabouts(machine), ..failure }
    }
}

/// The settings as the app's ranks will read them.
fn settings_of(app: &App) -> Result<Settings> {
    let given = |wanted: &str| app.environment.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.clone());
    Settings::from_variables(|name| given(name).or_else(|| std::env::var_os(name))).map_err(anyhow::Error::msg)
}

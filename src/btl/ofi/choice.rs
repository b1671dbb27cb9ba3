//! How the ranks of a job agree on a provider, or on doing without.
//!
//! Each opens its best provider and publishes that. If rank 0 has none, that settles it. Otherwise the first rank of
//! each host greets that of the next, since cards prove no network between them, and rank 0 publishes a verdict.

use super::fabric::Fabric;
use super::library::{Library, keeping_signals};
use super::memory::lock_limit;
use super::peer::Kind;
use super::provider::{Providers, is_worth_looking};
use super::{Discarding, Ofi};
use crate::btl::Transport;
use crate::btl::tcp::Tcp;
use crate::error::{Error, Result};
use crate::group::Proc;
use crate::sys::stdio;
use crate::wireup::Job;
use crate::{bail, ensure, error, settings};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const OFFER: &str = "ofi";
const OUTCOME: &str = "ofi-outcome";
const VERDICT: &str = "ofi-verdict";
/// A value must fit in every launcher's key-value store.
const LONGEST_TEXT: usize = 300;
const HOSTS_LISTED: usize = 8;
const GREETING_PAUSE: Duration = Duration::from_micros(200);

#[derive(Serialize, Deserialize)]
struct Offer {
    host: String,
    state: State,
}

#[derive(Serialize, Deserialize)]
enum State {
    NoProvider,
    Failed(String),
    Open { provider: String, address: Vec<u8> },
}

impl State {
    fn provider(&self) -> Option<&str> {
        if let State::Open { provider, .. } = self { Some(provider) } else { None }
    }

    fn failed(cause: &Error) -> State {
        let text = cause.to_string();
        State::Failed(text[..text.floor_char_boundary(LONGEST_TEXT)].into())
    }
}

/// A rank's part in the choice.
pub struct Candidate {
    job: &'static Job,
    is_forced: bool,
    offer: Offer,
    fabric: Option<Fabric>,
}

impl Candidate {
    /// All ranks call this, then pass a fence, then [`settle`](Self::settle).
    pub fn offer(job: &'static Job, is_forced: bool) -> Result<Candidate> {
        let opened = if is_forced || is_worth_looking() { keeping_signals(|| open(job, is_forced)) } else { Ok(None) };
        let (state, fabric) = match opened {
            Ok(Some((state, fabric))) => (state, Some(fabric)),
            Ok(None) => (State::NoProvider, None),
            Err(cause) if is_forced => bail!(Other, "STARLING_BTL is ofi, but {cause}"),
            Err(cause) => (State::failed(&cause), None),
        };
        let offer = Offer { host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into(), state };
        publish(job, OFFER, &offer).map(|()| Candidate { job, is_forced, offer, fabric })
    }

    /// The job's network: libfabric beside `tcp`, or that alone.
    pub fn settle(mut self, tcp: Tcp) -> Result<Box<dyn Transport>> {
        let is_agreed = self.job.size() == 1 || self.agree()?;
        Ok(match self.fabric {
            Some(fabric) if is_agreed => Box::new(Ofi::new(fabric, tcp)?),
            // A late greeting may lie unread, and closing is then unsafe: see `Ofi::close`.
            Some(fabric) => {
                std::mem::forget(fabric);
                Box::new(tcp)
            }
            None => Box::new(tcp),
        })
    }

    fn agree(&mut self) -> Result<bool> {
        let job = self.job;
        let mut leaders = Vec::new();
        (0..job.size()).for_each(|rank| leaders.extend((job.host_of(rank) as usize == leaders.len()).then_some(rank)));
        if lookup::<Offer>(job, 0, OFFER)?.state.provider().is_none() {
            if job.rank() == 0 {
                self.judge(leaders.into_iter(), OFFER)?;
            }
            return Ok(false);
        }
        if let Err(cause) = keeping_signals(|| self.greet(&leaders)) {
            self.offer.state = State::failed(&cause);
        }
        publish(job, OUTCOME, &self.offer)?;
        job.fence()?;
        if job.rank() == 0 {
            publish(job, VERDICT, &self.judge(0..job.size(), OUTCOME)?)?;
        }
        job.fence()?;
        lookup(job, 0, VERDICT)
    }

    fn greet(&mut self, leaders: &[u32]) -> Result<()> {
        let (job, provider, hosts) = (self.job, self.offer.state.provider(), leaders.len());
        let place = leaders.iter().position(|&rank| rank == job.rank()).filter(|_| hosts > 1);
        let Some((fabric, place)) = self.fabric.as_mut().zip(place) else { return Ok(()) };
        let partner = |place: usize| -> Result<_> {
            let Some(&rank) = leaders.get(place) else { return Ok(None) };
            Ok((lookup::<Offer>(job, rank, OFFER)?.state.provider() == provider).then_some(Proc(rank)))
        };
        // A chain and no ring, so that two hosts never connect to each other at once.
        let (next, previous) = (partner(place + 1)?, partner(place.wrapping_sub(1))?);
        next.into_iter().for_each(|next| fabric.notify(next, Kind::Ack));
        let (start, seconds) = (Instant::now(), settings::get().tcp_timeout.get());
        while !(fabric.is_flushed() && previous.is_none_or(|previous| fabric.has_heard_from(previous))) {
            if !fabric.poll(&mut Discarding)? {
                std::thread::sleep(GREETING_PAUSE);
            }
            let provider = provider.unwrap_or_default();
            ensure!(
                start.elapsed().as_secs() < seconds.into(),
                Other,
                "{provider} reached no other host in {seconds} s"
            );
        }
        Ok(())
    }

    /// Whether these ranks all have one provider open. If not, and any has a provider at all, the user hears of it.
    fn judge(&self, ranks: impl Iterator<Item = u32>, key: &str) -> Result<bool> {
        let offers: Vec<Offer> = ranks.map(|rank| lookup(self.job, rank, key)).collect::<Result<_>>()?;
        let first = offers[0].state.provider();
        if first.is_some() && offers.iter().all(|offer| offer.state.provider() == first) {
            return Ok(true);
        }
        ensure!(
            !self.is_forced,
            Other,
            "STARLING_BTL is ofi, but not all hosts can use one provider: {}",
            describe(&offers)
        );
        if offers.iter().any(|offer| !matches!(offer.state, State::NoProvider)) {
            stdio::complain(&format!(
                "Starling MPI: using TCP, as not all hosts can use one provider: {}",
                describe(&offers)
            ));
        }
        Ok(false)
    }
}

/// `None` if libfabric has nothing that is worth taking unasked.
fn open(job: &'static Job, is_forced: bool) -> Result<Option<(State, Fabric)>> {
    let providers = Providers::find(Library::load()?, !job.is_on_one_machine())?;
    let provider = match providers.best(is_forced) {
        Err(_) if !is_forced && std::env::var_os("FI_PROVIDER").is_none() => return Ok(None),
        best => best?,
    };
    let directory = move |proc: Proc| match lookup::<Offer>(job, proc.0, OFFER)?.state {
        State::Open { address, .. } => Ok(address),
        _ => bail!(Intern, "rank {} has no endpoint", proc.0),
    };
    let fabric = Fabric::open(provider, job, Box::new(directory)).map_err(|cause| {
        let limit = lock_limit().map(|bytes| format!(" (ulimit -l is {})", bytes >> 10)).unwrap_or_default();
        error!(Other, "{} cannot start: {cause}{limit}", provider.name())
    })?;
    Ok(Some((State::Open { provider: provider.name().into(), address: fabric.endpoint.address()? }, fabric)))
}

/// As in `a, b: verbs;ofi_rxm. c: no RDMA provider.`
fn describe(offers: &[Offer]) -> String {
    let mut groups: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for Offer { host, state } in offers {
        let text = match state {
            State::NoProvider => "no RDMA provider",
            State::Failed(text) | State::Open { provider: text, .. } => text,
        };
        groups.entry(text).or_default().push(host);
    }
    let sentences = groups.into_iter().map(|(text, mut hosts)| {
        hosts.sort_unstable();
        hosts.dedup();
        let more = hosts.split_off(hosts.len().min(HOSTS_LISTED)).len();
        format!("{}{}: {text}.", hosts.join(", "), if more > 0 { format!(" and {more} more") } else { String::new() })
    });
    sentences.collect::<Vec<_>>().join(" ")
}

fn publish(job: &Job, key: &str, value: &impl Serialize) -> Result<()> {
    job.publish(key, &postcard::to_stdvec(value).expect("it is plain data"))
}

fn lookup<T: DeserializeOwned>(job: &Job, rank: u32, key: &str) -> Result<T> {
    postcard::from_bytes(&job.lookup(rank, key)?).map_err(|cause| error!(Intern, "rank {rank}'s {key}: {cause}"))
}

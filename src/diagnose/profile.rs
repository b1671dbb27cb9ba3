//! Adds up a rank's calls for `mpiexec --profile`.

use super::call_record::{Action, CallRecord, Flow};
use super::caller::{CallAddresses, Unwinder};
use super::labels::{Call, PythonLine};
use super::usage::{Profile, Totals, Traffic, Volume};
use crate::comm::Comm;
use crate::pml::Pml;
use crate::progress;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::time::{Duration, Instant};

pub struct Profiler {
    pml: &'static Pml,
    since: Instant,
    unwinder: Unwinder,
    calls: FxHashMap<(&'static str, Option<CallAddresses>, Option<PythonLine>), Totals>,
    comms: BTreeMap<(Cow<'static, OsStr>, u32), Totals>,
    sizes: BTreeMap<(Traffic, u32), u64>,
    traffic: BTreeMap<(Traffic, u32, u32), Volume>,
}

pub struct Stopwatch {
    pub began: Instant,
    waited_before: Duration,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch { began: Instant::now(), waited_before: progress::time_waited() }
    }
}

impl Profiler {
    pub fn new(pml: &'static Pml) -> Profiler {
        pml.progress.activity.time_waits();
        let (unwinder, calls, comms, sizes, traffic) = Default::default();
        Profiler { pml, since: Instant::now(), unwinder, calls, comms, sizes, traffic }
    }

    /// `call_records` describe what the call has started.
    pub fn count<'a>(
        &mut self,
        name: &'static str,
        python: Option<PythonLine>,
        comm: Option<&Comm>,
        stopwatch: Stopwatch,
        call_records: impl Iterator<Item = &'a CallRecord>,
    ) {
        let (time, waiting) = (stopwatch.began.elapsed(), progress::time_waited() - stopwatch.waited_before);
        let mut totals = Totals { count: 1, bytes: 0, time, waiting };
        if let Some(comm) = comm {
            *self.of_comm(comm) += totals;
        }
        for (comm, action) in
            call_records.filter_map(|call_record| Some((call_record.comm.as_deref()?, &call_record.action)))
        {
            let bytes = self.follow(comm, action) as u64;
            self.of_comm(comm).bytes += bytes;
            totals.bytes += bytes;
        }
        *self.calls.entry((name, self.unwinder.current_addresses(name), python)).or_default() += totals;
    }

    fn of_comm(&mut self, comm: &Comm) -> &mut Totals {
        self.comms.entry((comm.common.name(), comm.size())).or_default()
    }

    /// Notes where the data goes, and gives its bytes.
    fn follow(&mut self, comm: &Comm, action: &Action) -> usize {
        let mut carry = |kind, peer, bytes: usize, is_inbound| {
            let (me, peer) = (self.pml.process.me().0, comm.peers().proc(peer).0);
            *self.sizes.entry((kind, usize::BITS - bytes.leading_zeros())).or_default() += 1;
            if peer < self.pml.process.job_size() {
                let (from, to) = if is_inbound { (peer, me) } else { (me, peer) };
                *self.traffic.entry((kind, from, to)).or_default() += Volume { messages: 1, bytes: bytes as u64 };
            }
            bytes
        };
        match *action {
            Action::Exchange { send: Some(ref send), .. } => {
                send.data.as_ref().map_or(0, |data| carry(Traffic::PointToPoint, send.peer, data.bytes(), false))
            }
            Action::Unmatched { kind, peer, bytes, is_inbound } => carry(kind, peer, bytes, is_inbound),
            Action::Collective(ref collective) => {
                let mut block = |peer, bytes| carry(Traffic::Collective, peer, bytes, false);
                match (&collective.sends, collective.is_personalized) {
                    (Flow::Nothing, _) => 0,
                    (Flow::Same(data), false) => data.bytes(),
                    (Flow::Same(data), true) => (0..comm.peers().size()).map(|peer| block(peer, data.bytes())).sum(),
                    (Flow::Blocks(blocks), false) => blocks.iter().map(|(_, data)| data.bytes()).sum(),
                    (Flow::Blocks(blocks), true) => blocks.iter().map(|(peer, data)| block(*peer, data.bytes())).sum(),
                }
            }
            _ => 0,
        }
    }

    /// Counting starts again, for a program that begins another session.
    pub fn take(&mut self) -> Profile {
        let Profiler { since, unwinder, calls, comms, sizes, traffic, .. } =
            std::mem::replace(self, Profiler::new(self.pml));
        let (mut by_name, mut call_sites) = (BTreeMap::new(), BTreeMap::new());
        for ((name, addresses, python), totals) in calls {
            *by_name.entry(name.into()).or_default() += totals;
            *call_sites.entry(Call { name: name.into(), ..unwinder.call_at(addresses, python) }).or_default() += totals;
        }
        Profile {
            host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into(),
            time: since.elapsed(),
            calls: by_name,
            call_sites,
            comms: comms
                .into_iter()
                .map(|((name, size), totals)| ((name.to_string_lossy().into(), size), totals))
                .collect(),
            sizes,
            traffic,
        }
    }
}

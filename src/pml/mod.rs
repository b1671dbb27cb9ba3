//! The point-to-point message layer: matching, protocols, requests and progress.

mod answer;
mod background;
mod buffered;
mod channel;
mod contention;
mod counters;
mod departure;
mod directory;
mod endpoint;
mod envelope;
mod fast_path;
mod fold;
mod frame;
mod introspection;
mod kept;
mod op;
mod partitioned;
mod peer;
mod posted;
mod protocol;
mod queues;
mod request;
mod send_queue;
mod swap;
mod task;
mod transfer;
mod tuning;
mod unexpected;
mod wait;
mod wait_policy;

pub use background::BackgroundProgress;
pub use buffered::{Attachment, Space};
pub use channel::{Channel, Message};
pub use counters::{Counters, Levels};
pub use departure::Mode;
pub use envelope::{ANY_SOURCE, ANY_TAG, Context, Envelope, PROC_NULL, Status};
pub use fold::Fold;
pub use introspection::{Idleness, Monitor, Unmatched, time_waited};
pub use partitioned::{Partitioned, PartitionedRecv, PartitionedSend};
pub use request::{External, Request, Restart};
pub use swap::Swap;
pub use task::{poll_once, until};
pub use transfer::{Outcome, Transfer};
pub use tuning::Traffic;

use crate::btl::sm::{PollingFlag, Sm};
use crate::btl::{Route, Router, Transport};
use crate::error;
use crate::error::{Error, Result};
use crate::group::{Proc, ProcName};
use crate::sys::doorbell::Doorbell;
use crate::sys::host_memory::HostMemory;
use crate::sys::watcher::Watcher;
use contention::Contention;
use directory::Directory;
use endpoint::Endpoint;
use introspection::Introspection;
use op::Stage;
use protocol::Protocol;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Weak;
use task::Tasks;

/// A job's ids are a random start, then a range of this many for the job as a whole, then one for each rank.
const CONTEXTS_PER_RANK: u64 = 1 << 39;

pub struct Setup {
    pub me: ProcName,
    pub job_size: u32,
    pub host_of_rank: Box<dyn Fn(u32) -> u32>,
    pub is_crowded: bool,
    /// Without it, `network` must also carry what the process sends to itself.
    pub shared_memory: Option<Sm>,
    pub network: Box<dyn Transport>,
    /// Reach even neighbours over the network.
    pub prefer_network: bool,
    /// Called when a peer is lost.
    pub die: fn(&Error) -> !,
}

/// One process's end of all its messages.
pub struct Pml {
    endpoint: RefCell<Endpoint>,
    tasks: Tasks,
    doorbell: &'static Doorbell,
    presence: &'static PollingFlag,
    is_crowded: bool,
    /// Waits do not spin while this is above zero: for good if crowded, and otherwise while a neighbour is on this CPU.
    cpu_sharing: Cell<u8>,
    contention: RefCell<Contention>,
    futile_polls: Cell<u32>,
    delays_probes: Cell<bool>,
    watcher: OnceCell<Watcher>,
    introspection: Introspection,
    background: RefCell<Weak<background::Thread>>,
    me: ProcName,
    job_size: u32,
    next_context: Cell<Context>,
    host_memory: Option<HostMemory>,
    die: fn(&Error) -> !,
}

impl Pml {
    /// It lives as long as the process, since sessions may start again at any time.
    pub fn new(setup: Setup) -> &'static Pml {
        let Setup { me, job_size, host_of_rank, is_crowded, shared_memory: sm, network, prefer_network, die } = setup;
        let own = sm.as_ref().and_then(|sm| Some((sm, sm.neighbour(Proc(me.rank))?)));
        let (doorbell, presence) = match own {
            Some((sm, me)) => (sm.doorbell(me), sm.presence(me)),
            None => (&*Box::leak(Box::default()), &*Box::leak(Box::default())),
        };
        let host_memory = sm.as_ref().map(|sm| sm.memory.clone());
        let router = Router::new(Proc(me.rank), sm, network, prefer_network);
        let protocol = Protocol::new(Directory::new(me.job, job_size, host_of_rank), job_size);
        Box::leak(Box::new(Pml {
            endpoint: RefCell::new(Endpoint::new(router, protocol, is_crowded)),
            tasks: Tasks::default(),
            doorbell,
            presence,
            is_crowded,
            cpu_sharing: Cell::new(is_crowded.into()),
            contention: RefCell::default(),
            futile_polls: Cell::new(0),
            delays_probes: Cell::new(false),
            watcher: OnceCell::new(),
            introspection: Introspection::default(),
            background: RefCell::default(),
            me,
            job_size,
            next_context: Cell::new(Context(me.job & !1).nth(CONTEXTS_PER_RANK * (1 + u64::from(me.rank)))),
            host_memory,
            die,
        }))
    }

    pub fn me(&self) -> Proc {
        Proc(self.me.rank)
    }

    pub fn job_size(&self) -> u32 {
        self.job_size
    }

    /// Whether ranks outnumber the CPUs that they may use.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.is_crowded
    }

    /// The first of the ids that are the same in the whole job.
    pub fn first_context(&self) -> Context {
        Context(self.me.job & !1)
    }

    /// The first of `count` ids that no other process will ever propose.
    #[inline]
    pub fn reserve_contexts(&self, count: u64) -> Context {
        self.next_context.replace(self.next_context.get().nth(count))
    }

    pub fn host_of(&self, proc: Proc) -> u64 {
        self.endpoint.borrow().protocol.directory.host_of(proc)
    }

    /// Whether messages to `proc` go through shared memory.
    pub fn shares_memory_with(&self, proc: Proc) -> bool {
        matches!(self.endpoint.borrow().router.route(proc), Route::Shared(_))
    }

    /// All the processes of our host have it, even those that are told to send over the network.
    pub fn host_memory(&self) -> Option<&HostMemory> {
        self.host_memory.as_ref()
    }

    /// Wakes a neighbour that may be waiting for a store to shared memory.
    pub fn wake(&self, proc: Proc) {
        self.introspection.stir();
        if let Some(sm) = &self.endpoint.borrow().router.sm
            && let Some(neighbour) = sm.neighbour(proc)
        {
            sm.doorbell(neighbour).ring();
        }
    }

    /// A neighbour's memory, if it can be read and written without that neighbour's help.
    pub fn memory_of(&self, proc: Proc) -> Option<crate::btl::PeerMemory> {
        self.endpoint.borrow_mut().router.memory_of(proc)
    }

    pub fn name_of(&self, proc: Proc) -> ProcName {
        self.endpoint.borrow().protocol.directory.name_of(proc)
    }

    pub fn proc_of(&self, name: ProcName) -> Proc {
        self.endpoint.borrow_mut().protocol.directory.proc_of(name)
    }

    /// What a process of another job passes to [`Pml::introduce`], to reach `proc`.
    pub fn card(&self, proc: Proc) -> Result<Vec<u8>> {
        let card = self.endpoint.borrow_mut().router.open_network().card(proc)?;
        Ok([&self.host_of(proc).to_le_bytes()[..], &card].concat())
    }

    pub fn introduce(&self, name: ProcName, card: &[u8]) -> Result<Proc> {
        let proc = self.proc_of(name);
        if name.job != self.me.job {
            let (host, card) = card.split_first_chunk().ok_or_else(|| error!(Port, "a peer's address is cut short"))?;
            let mut endpoint = self.endpoint.borrow_mut();
            endpoint.protocol.directory.set_host(proc, u64::from_le_bytes(*host));
            endpoint.router.open_network().introduce(proc, name, card)?;
        }
        Ok(proc)
    }

    /// From now on, losing `proc` is no error.
    pub fn dismiss(&self, proc: Proc) {
        self.endpoint.borrow_mut().router.network.dismiss(proc);
    }

    /// Losing `proc`, of another job, is an error until it has been dismissed as often.
    pub fn depend_on(&self, proc: Proc) {
        self.endpoint.borrow_mut().router.network.depend_on(proc);
    }

    /// Fails if `proc` has been dismissed and is out of reach.
    pub fn check_on(&self, proc: Proc) -> Result<()> {
        self.endpoint.borrow().router.network.check_on(proc)
    }

    /// Tells other jobs that this process is about to exit, and waits for those that it depends on to say so too.
    pub fn take_leave(&self) {
        self.wait_until(|| self.endpoint.borrow_mut().router.network.take_leave().then_some(()));
    }

    /// Whether no message of this context is on its way out or in.
    pub fn is_quiet(&self, context: Context) -> bool {
        let is_at_rest = |op: &op::Op| op.is_over() || op.stage == Stage::Posted;
        self.endpoint.borrow().protocol.ops.iter().all(|op| op.envelope.context != context || is_at_rest(op))
    }

    /// Waits until all that is under way will arrive even if this process exits.
    pub fn drain(&self) {
        self.wait_until(|| {
            self.endpoint.borrow().protocol.ops.iter().all(|op| op.stage != Stage::Moving).then_some(())
        });
    }

    /// For a process that will send and receive nothing more.
    pub fn close(&self) {
        self.endpoint.borrow_mut().router.network.close();
    }

    pub fn counters(&self) -> Counters {
        self.endpoint.borrow().counters
    }

    pub fn levels(&self) -> Levels {
        let Protocol { ops, posted, unexpected, peers, matches, .. } = &self.endpoint.borrow().protocol;
        // A log of matches comes with a receive of its own.
        let posted_receives = posted.len(ops) - usize::from(matches.is_some());
        Levels { posted_receives, unexpected_messages: unexpected.len(), peers: peers.count() }
    }

    /// Acts on the receiving half, then sends the replies that this has queued.
    #[inline(always)]
    fn with_protocol<T>(&self, act: impl FnOnce(&mut Protocol) -> T) -> T {
        let mut endpoint = self.endpoint.borrow_mut();
        let result = act(&mut endpoint.protocol);
        if self.or_die(endpoint.reply()) {
            self.wake_threads();
        }
        result
    }

    #[inline(always)]
    pub fn or_die<T>(&self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| (self.die)(&error))
    }
}

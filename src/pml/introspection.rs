//! What a diagnosis may see of the message layer.

use super::envelope::{ANY_SOURCE, ANY_TAG, Envelope};
use super::op::Stage;
use super::{Channel, Pml};
use crate::btl::FrameCount;
use crate::datatype::Buffer;
use crate::group::Proc;
use std::cell::{Cell, OnceCell};
use std::time::{Duration, Instant};

/// Hears of calls that have had nothing to do for a while. It may look at the message layer, but not drive it.
pub trait Monitor {
    fn idle(&self, idleness: Idleness);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Idleness {
    /// A blocking call has looked for work and is about to nap.
    Asleep,
    /// Calls such as `MPI_Test` keep finding nothing.
    Polling,
}

thread_local! {
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long this thread has waited with nothing to do, since [`Pml::time_waits`].
pub fn time_waited() -> Duration {
    WAITED.get()
}

#[derive(Default)]
pub(super) struct Introspection {
    monitor: OnceCell<Box<dyn Monitor>>,
    epoch: Cell<u64>,
    times_waits: Cell<bool>,
    probed: Cell<Option<Envelope>>,
    /// Somebody is about to ask what is awaited.
    is_asked: Cell<bool>,
    absent: Cell<Option<Envelope>>,
}

impl Introspection {
    #[inline]
    pub fn stir(&self) {
        self.epoch.set(self.epoch.get() + 1);
    }

    /// `mark` is the latest reading in this stretch of idleness.
    #[inline]
    pub fn read_clock(&self, mark: &mut Option<Instant>) {
        if self.times_waits.get() {
            std::hint::cold_path();
            let now = Instant::now();
            WAITED.set(WAITED.get() + (now - mark.replace(now).unwrap_or(now)));
        }
    }

    #[cold]
    pub fn idle(&self, idleness: Idleness) {
        self.monitor.get().into_iter().for_each(|monitor| monitor.idle(idleness));
    }
}

/// An operation that lacks its counterpart.
pub enum Unmatched {
    Receive(Envelope),
    Send { envelope: Envelope, to: Proc, len: usize },
}

impl Pml {
    pub fn set_monitor(&self, monitor: Box<dyn Monitor>) {
        self.introspection.monitor.get_or_init(|| monitor);
    }

    pub fn time_waits(&self) {
        self.introspection.times_waits.set(true);
    }

    /// A wildcard receive that nothing will match keeps all others off the fast path that bypasses matching.
    pub fn log_matches(&self) {
        let pattern = Envelope { context: self.reserve_contexts(1), source: ANY_SOURCE, tag: ANY_TAG };
        let protocol = &mut self.endpoint.borrow_mut().protocol;
        protocol.post(pattern, Buffer::empty(), None);
        protocol.matches = Some(Vec::new());
    }

    pub fn take_matches(&self) -> Vec<(Envelope, usize)> {
        self.endpoint.borrow_mut().protocol.matches.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// A wait that time alone will end says so whenever it is polled, and so is not taken for a deadlock.
    pub fn note_timed_wait(&self) {
        self.introspection.stir();
    }

    /// It is the same after two naps only if this process has done nothing in between.
    pub fn epoch(&self) -> u64 {
        self.introspection.epoch.get()
    }

    /// A wait asks about its operations again and again, so those that it is for stand out soon after this.
    pub fn forget_what_is_awaited(&self) {
        self.endpoint.borrow().protocol.ops.iter().for_each(|op| op.is_awaited.set(false));
        self.introspection.absent.set(None);
        self.introspection.is_asked.set(true);
    }

    pub fn awaited(&self) -> Vec<Unmatched> {
        self.introspection.is_asked.set(false);
        let ops = &self.endpoint.borrow().protocol.ops;
        let awaited = ops.ids().map(|id| (id, &ops[id])).filter(|(_, op)| op.is_awaited.get());
        let unmatched = awaited.filter_map(|(id, op)| match op.stage {
            Stage::Posted => Some(Unmatched::Receive(op.envelope)),
            Stage::Unmatched => Some(Unmatched::Send { envelope: op.envelope, to: ops.peer(id), len: op.len }),
            _ => None,
        });
        unmatched.chain(self.introspection.absent.get().map(Unmatched::Receive)).collect()
    }

    /// What the program's latest probe looked for.
    pub fn probed(&self) -> Option<Envelope> {
        self.introspection.probed.get()
    }

    /// The messages that wait for a receive.
    pub fn unreceived(&self) -> Vec<Envelope> {
        self.endpoint.borrow().protocol.unexpected.arrivals.iter().map(|(_, arrival)| arrival.envelope).collect()
    }

    /// The frames exchanged with each peer over the network. A backlog counts as one more that is sent.
    pub fn frame_counts(&self) -> Vec<(Proc, FrameCount)> {
        let endpoint = self.endpoint.borrow();
        let mut counts = endpoint.router.frames.clone();
        for &peer in endpoint.protocol.peers.busy.iter().filter(|&&peer| !self.shares_memory_with(peer)) {
            counts.of(peer).sent += 1;
        }
        counts.into_peers().collect()
    }
}

impl Channel {
    /// A probe leaves no operation behind, so the program's say what they are after.
    #[inline]
    pub fn announce_probe(&self, source: u32, tag: i32) {
        self.pml.introspection.probed.set(Some(Envelope { context: self.context, source, tag }));
    }

    /// Nor does a wait for a rank's store to shared memory.
    pub fn announce_absence(&self, find_absent: impl FnOnce() -> Option<u32>) {
        if self.pml.introspection.is_asked.get()
            && let Some(source) = find_absent()
        {
            self.pml.introspection.absent.set(Some(Envelope { context: self.context, source, tag: ANY_TAG }));
        }
    }
}

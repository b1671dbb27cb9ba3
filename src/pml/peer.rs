//! What a process keeps for each peer that it has dealt with: credits, and frames that wait for room.

use super::envelope::Envelope;
use super::frame::{Frame, OpId, Span};
use super::tuning::Traffic;
use crate::btl::Route;
use crate::group::Proc;
use std::collections::VecDeque;

/// What the messages of a job's ranks may take, unreceived, at any one of them.
const UNEXPECTED_BUDGET: usize = 128 << 20;
/// Programs rely on buffering, so a pair has this much however large the job is.
const LEAST_CREDIT: usize = 256 << 10;
/// What it takes to keep a message, beside its bytes.
const MESSAGE_OVERHEAD: usize = 256;

pub struct Peer {
    /// Known from the first send on.
    pub route: Option<Route>,
    /// The credit that each side starts with.
    allowance: usize,
    /// What we may still send before the peer has receives for it.
    pub credit: usize,
    /// How much more we may come to owe the peer. Credit is handed back once that is a [`portion`](Self::portion).
    grace: usize,
    /// Envelopes and replies, in order.
    pub frames: VecDeque<Outgoing>,
    /// The bytes of matched messages, which let `frames` go first.
    pub streams: VecDeque<Stream>,
    /// Bytes of sends that the transport still holds.
    pub held: Vec<(OpId, usize)>,
    /// Whether the peer is in [`Peers::busy`].
    pub is_busy: bool,
    /// Where `More` frames go, and how many bytes came before.
    pub assembling: (Assembly, usize),
}

impl Peer {
    fn new(allowance: usize) -> Peer {
        let peer = Peer {
            route: None,
            allowance,
            credit: allowance,
            grace: 0,
            frames: VecDeque::new(),
            streams: VecDeque::new(),
            held: Vec::new(),
            is_busy: false,
            assembling: (Assembly::Recv(OpId::MAX), 0),
        };
        Peer { grace: peer.portion(), ..peer }
    }

    /// The most credit that one message takes, or that a receiver holds back.
    #[inline]
    pub fn portion(&self) -> usize {
        self.allowance / 4
    }
}

#[derive(Clone, Copy)]
pub enum Assembly {
    Recv(OpId),
    Unexpected(u32),
}

#[derive(Clone, Copy)]
pub enum Outgoing {
    Control(Frame, Option<Span>),
    Eager { send: OpId, offset: usize, traffic: Traffic },
    Synchronous { send: OpId, envelope: Envelope },
}

/// The part of a send that its receiver has asked for.
#[derive(Clone, Copy)]
pub struct Stream {
    pub send: OpId,
    pub recv: OpId,
    pub wanted: Span,
    /// Where in that the next bytes go.
    pub offset: usize,
    /// Whether to write them to the receiver's memory even if its ring has room.
    pub is_in_place: bool,
}

pub struct Peers {
    by_proc: Vec<Option<Box<Peer>>>,
    job_size: usize,
    /// Peers for which something waits to be sent.
    pub busy: Vec<Proc>,
}

#[inline]
pub fn cost(len: usize) -> usize {
    len + MESSAGE_OVERHEAD
}

impl Peers {
    pub fn new(job_size: u32) -> Peers {
        Peers { by_proc: Vec::new(), job_size: job_size as usize, busy: Vec::new() }
    }

    #[inline]
    pub fn known(&mut self, proc: Proc) -> Option<&mut Peer> {
        self.by_proc.get_mut(proc.index())?.as_deref_mut()
    }

    #[inline(always)]
    pub fn get(&mut self, proc: Proc) -> &mut Peer {
        if self.known(proc).is_none() {
            self.meet(proc);
        }
        self.known(proc).expect("just met")
    }

    #[cold]
    fn meet(&mut self, proc: Proc) {
        // Both sides must arrive at the same figure, and jobs do not know each other's size.
        let share = if proc.index() < self.job_size { UNEXPECTED_BUDGET / self.job_size } else { 16 * LEAST_CREDIT };
        self.by_proc.resize_with(self.by_proc.len().max(proc.index() + 1), || None);
        self.by_proc[proc.index()] = Some(Box::new(Peer::new(share.max(LEAST_CREDIT))));
    }

    /// A peer that is about to be given something to send.
    pub fn engage(&mut self, proc: Proc) -> &mut Peer {
        if !std::mem::replace(&mut self.get(proc).is_busy, true) {
            self.busy.push(proc);
        }
        self.get(proc)
    }

    pub fn tell(&mut self, proc: Proc, frame: Frame) {
        self.engage(proc).frames.push_back(Outgoing::Control(frame, None));
    }

    /// A message that came on credit has found its receive.
    #[inline(always)]
    pub fn repay(&mut self, proc: Proc, len: usize) {
        match self.known(proc) {
            Some(peer) if let Some(grace) = peer.grace.checked_sub(cost(len)) => peer.grace = grace,
            _ => self.repay_slowly(proc, cost(len)),
        }
    }

    /// The peer is new, or it is time to hand its credit back.
    #[cold]
    #[inline(never)]
    fn repay_slowly(&mut self, proc: Proc, cost: usize) {
        let peer = self.get(proc);
        let owed = peer.portion() - peer.grace + cost;
        if owed <= peer.portion() {
            peer.grace -= cost;
        } else {
            peer.grace = peer.portion();
            self.tell(proc, Frame::Credit { amount: owed as u64 });
        }
    }

    pub fn count(&self) -> usize {
        self.by_proc.iter().flatten().count()
    }
}

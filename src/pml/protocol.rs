//! The receiving half of the protocol: what each frame and each new receive does. It only queues its replies.

use super::directory::Directory;
use super::envelope::{Envelope, Status};
use super::fold::Fold;
use super::frame::{Frame, OpId, Place, Span};
use super::kept::UnexpectedBuffer;
use super::op::{Ops, Stage};
use super::peer::{Assembly, Peers, Stream};
use super::posted::Posted;
use super::tuning;
use super::unexpected::{Arrival, Kind, Unexpected};
use crate::btl::{Header, Inbox};
use crate::datatype::Buffer;
use crate::group::{Proc, ProcName};
use crate::sys::aside;
use crate::sys::host_memory::HostAddress;
use std::collections::VecDeque;

pub struct Protocol {
    pub ops: Ops,
    pub peers: Peers,
    pub posted: Posted,
    pub unexpected: Unexpected,
    /// Offers that have found a receive and await an answer.
    pub matched: VecDeque<MatchedRts>,
    /// Arrivals that came as loans since the last step. Some may have been received since.
    pub loans: Vec<u32>,
    pub directory: Directory,
    /// For a checker: the envelope and length of each message that has matched, in order.
    pub matches: Option<Vec<(Envelope, usize)>>,
    /// Whether the latest message to be matched had all its bytes in its first frame.
    pub was_whole: bool,
    /// See [`Inbox::is_sated`]. Otherwise a sender that runs ahead would have every message copied aside.
    pub is_sated: bool,
}

#[derive(Clone, Copy)]
pub struct MatchedRts {
    pub from: Proc,
    pub send: OpId,
    pub recv: OpId,
    pub message: Span,
    /// Steps of progress that it has been put off for.
    pub delay: u32,
}

impl Protocol {
    pub fn new(directory: Directory, job_size: u32) -> Protocol {
        Protocol {
            ops: Ops::default(),
            peers: Peers::new(job_size),
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            matched: VecDeque::new(),
            loans: Vec::new(),
            directory,
            matches: None,
            was_whole: true,
            is_sated: false,
        }
    }

    #[inline(always)]
    pub fn post(&mut self, pattern: Envelope, buffer: Buffer, fold: Option<Fold>) -> OpId {
        let recv = self.ops.start(buffer, pattern, Stage::Posted);
        if let Some(fold) = fold {
            self.ops.add_fold(recv, fold);
        }
        match self.claim(pattern) {
            Some(arrival) => self.hand_over(arrival, recv),
            None => self.posted.push(&mut self.ops, recv),
        }
        recv
    }

    pub fn status_of(&self, arrival: u32) -> Status {
        let arrival = &self.unexpected.arrivals[arrival as usize];
        Status::of(arrival.envelope, arrival.len)
    }

    /// Takes an unexpected message out of matching.
    #[inline]
    pub fn claim(&mut self, pattern: Envelope) -> Option<u32> {
        self.unexpected.find(pattern).inspect(|&arrival| {
            self.unexpected.claim(arrival);
            let Arrival { envelope, len, .. } = self.unexpected.arrivals[arrival as usize];
            self.log_match(envelope, len);
        })
    }

    #[inline(always)]
    fn log_match(&mut self, envelope: Envelope, len: usize) {
        if let Some(matches) = &mut self.matches {
            std::hint::cold_path();
            matches.push((envelope, len));
        }
    }

    pub fn receive_claimed(&mut self, arrival: u32, buffer: Buffer) -> OpId {
        let recv = self.ops.start(buffer, Envelope::default(), Stage::Moving);
        self.hand_over(arrival, recv);
        recv
    }

    #[inline(never)]
    fn hand_over(&mut self, arrival: u32, recv: OpId) {
        let Arrival { envelope, len, from, kind, bytes } = self.unexpected.arrivals.remove(arrival as usize);
        self.begin(recv, from, envelope, len, kind, bytes.as_slice());
    }

    pub fn cancel(&mut self, id: OpId) {
        match self.ops[id].stage {
            Stage::Posted => {
                self.posted.remove(&self.ops, id);
                self.ops.end(id, Stage::Cancelled);
            }
            Stage::Unmatched => {
                self.ops[id].stage = Stage::Moving;
                self.peers.tell(self.ops.peer(id), Frame::Cancel { envelope: self.ops[id].envelope, send: id });
            }
            Stage::Moving | Stage::Done | Stage::Cancelled | Stage::Vacant => {}
        }
    }

    #[inline(always)]
    fn arrive(&mut self, from: Proc, envelope: Envelope, len: usize, kind: Kind, first: &[u8]) {
        let Envelope { context, source, tag } = envelope;
        let Some(recv) = self.posted.take(&self.ops, envelope) else {
            return aside(move || self.keep(from, Envelope { context, source, tag }, len, kind, first));
        };
        self.log_match(envelope, len);
        if kind == Kind::Eager && first.len() == len && self.ops[recv].complete_with(envelope, first) {
            (self.was_whole, self.is_sated) = (true, self.posted.is_empty());
            self.peers.repay(from, len);
        } else {
            aside(move || self.begin(recv, from, Envelope { context, source, tag }, len, kind, first));
        }
    }

    /// A receive has its message, of which `first` is all that has come so far.
    fn begin(&mut self, recv: OpId, from: Proc, envelope: Envelope, len: usize, kind: Kind, first: &[u8]) {
        self.was_whole = first.len() == len;
        let op = &mut self.ops[recv];
        (op.envelope, op.len, op.stage) = (envelope, len, Stage::Moving);
        self.ops.begin_transfer(recv, from);
        match kind {
            Kind::Rts { send, place } | Kind::Loan { send, place } => {
                if let Kind::Loan { .. } = kind {
                    self.peers.repay(from, len);
                }
                return self.matched.push_back(MatchedRts { from, send, recv, message: Span { place, len }, delay: 0 });
            }
            Kind::Synchronous { send } => self.peers.tell(from, Frame::Fin { send, len: len as u64 }),
            Kind::Eager if first.len() < len => self.peers.get(from).assembling = (Assembly::Recv(recv), first.len()),
            Kind::Eager => {}
        }
        self.land(recv, 0, first);
        self.peers.repay(from, len);
    }

    fn keep(&mut self, from: Proc, envelope: Envelope, len: usize, kind: Kind, first: &[u8]) {
        let bytes = UnexpectedBuffer::new(first, if kind == Kind::Eager { len } else { first.len() });
        let arrival = self.unexpected.push(Arrival { envelope, len, from, kind, bytes });
        if kind == Kind::Eager && first.len() < len {
            self.peers.get(from).assembling = (Assembly::Unexpected(arrival), first.len());
        } else if let Kind::Loan { .. } = kind {
            self.loans.push(arrival);
        }
    }

    /// Turns the unmatched loans into eager messages, or into offers where `copy` cannot get at their bytes.
    pub fn settle_loans(&mut self, copy: impl Fn(HostAddress, usize) -> Option<UnexpectedBuffer>) {
        for arrival in self.loans.drain(..) {
            let Some(Arrival { kind, from, len, bytes, .. }) = self.unexpected.arrivals.get_mut(arrival as usize)
            else {
                continue;
            };
            let Kind::Loan { send, place: place @ Place::Host(at) } = *kind else { continue };
            if let Some(copied) = copy(at, *len) {
                (*kind, *bytes) = (Kind::Eager, copied);
                self.peers.tell(*from, Frame::Fin { send, len: *len as u64 });
            } else {
                *kind = Kind::Rts { send, place };
                self.peers.repay(*from, *len);
            }
        }
    }

    #[inline(always)]
    fn land(&mut self, recv: OpId, offset: usize, bytes: &[u8]) {
        self.ops.fill(recv, offset, bytes);
        self.settle_landed(recv, bytes.len());
    }

    #[inline(always)]
    fn settle_landed(&mut self, recv: OpId, len: usize) {
        self.is_sated = self.ops.outstanding(recv) == len && self.posted.is_empty();
        self.ops.settle(recv, len);
    }

    /// Where the next `len` bytes of a peer's eager message go.
    fn assemble(&mut self, from: Proc, len: usize) -> (Assembly, usize) {
        let assembling = &mut self.peers.get(from).assembling;
        std::mem::replace(assembling, (assembling.0, assembling.1 + len))
    }

    fn withdraw(&mut self, from: Proc, envelope: Envelope, withdrawn: OpId) {
        let is_it = |&arrival: &u32| match self.unexpected.arrivals[arrival as usize] {
            Arrival { kind: Kind::Synchronous { send } | Kind::Rts { send, .. }, .. } => send == withdrawn,
            _ => false,
        };
        let Some(arrival) = self.unexpected.with(envelope).find(is_it) else { return };
        self.unexpected.claim(arrival);
        if let Arrival { kind: Kind::Synchronous { .. }, len, .. } = self.unexpected.arrivals.remove(arrival as usize) {
            self.peers.repay(from, len);
        }
        self.peers.tell(from, Frame::Cancelled { send: withdrawn });
    }

    #[inline(never)]
    fn handle(&mut self, from: Proc, header: &Header, payload: &[u8]) {
        match Frame::decode(header) {
            Frame::Eager { .. } => unreachable!("handled in line"),
            Frame::More => match self.assemble(from, payload.len()) {
                (Assembly::Recv(recv), offset) => self.land(recv, offset, payload),
                (Assembly::Unexpected(arrival), _) => self.unexpected.arrivals[arrival as usize].bytes.extend(payload),
            },
            Frame::Synchronous { envelope, send } => {
                self.arrive(from, envelope, payload.len(), Kind::Synchronous { send }, payload)
            }
            Frame::Rts { envelope, send } => {
                let Span { place, len } = Span::decode(payload);
                self.arrive(from, envelope, len, Kind::Rts { send, place }, &[]);
            }
            Frame::Loan { envelope, send } => {
                let Span { place, len } = Span::decode(payload);
                self.arrive(from, envelope, len, Kind::Loan { send, place }, &[]);
            }
            Frame::Cts { send, recv, start, is_in_place } => {
                self.ops[send].stage = Stage::Moving;
                let (wanted, peer) = (Span::decode(payload), self.peers.engage(from));
                let is_one_run = self.ops[send].buffer.contiguous().is_some();
                let parts =
                    tuning::stream_parts(start as usize..wanted.len, peer.route.filter(|_| is_one_run && !is_in_place));
                peer.streams.extend(parts.map(|part| Stream {
                    send,
                    recv,
                    offset: part.start,
                    wanted: Span { len: part.end, ..wanted },
                    is_in_place,
                }));
            }
            Frame::Data { recv, offset } => self.land(recv, offset as usize, payload),
            Frame::PutDone { recv, len } => self.ops.settle(recv, len as usize),
            Frame::Fin { send, len } => self.ops.settle(send, len as usize),
            Frame::Credit { amount } => self.peers.get(from).credit += amount as usize,
            Frame::Cancel { envelope, send } => self.withdraw(from, envelope, send),
            Frame::Cancelled { send } => self.ops.end(send, Stage::Cancelled),
        }
    }
}

impl Inbox for Protocol {
    #[inline(always)]
    fn deliver(&mut self, from: Proc, header: &Header, payload: &[u8]) {
        match Frame::decode_eager(header) {
            Some((envelope, len)) => self.arrive(from, envelope, len as usize, Kind::Eager, payload),
            None => self.handle(from, header, payload),
        }
    }

    fn landing(&mut self, from: Proc, header: &mut Header, len: usize) -> Option<*mut u8> {
        if let Frame::Eager { envelope, len: total } = Frame::decode(header) {
            // Matching it now lets even its first frame go straight to the receive.
            self.arrive(from, envelope, total as usize, Kind::Eager, &[]);
            self.was_whole = total as usize == len;
            *header = Frame::More.encode();
        }
        let (recv, offset) = match (Frame::decode(header), self.peers.get(from).assembling) {
            (Frame::Data { recv, offset }, _) => (recv, offset as usize),
            (Frame::More, (Assembly::Recv(recv), offset)) => (recv, offset),
            _ => return None,
        };
        let op = &self.ops[recv];
        op.landing().filter(|_| offset + len <= op.buffer.len()).map(|start| start.wrapping_add(offset))
    }

    fn landed(&mut self, from: Proc, header: &Header, len: usize) {
        let recv = match Frame::decode(header) {
            Frame::Data { recv, .. } => recv,
            _ if let (Assembly::Recv(recv), _) = self.assemble(from, len) => recv,
            _ => unreachable!("only a receive gives a landing"),
        };
        self.settle_landed(recv, len);
    }

    #[inline(always)]
    fn is_sated(&self) -> bool {
        self.is_sated
    }

    fn identify(&mut self, name: ProcName) -> Proc {
        self.directory.proc_of(name)
    }
}

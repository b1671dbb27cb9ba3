//! Sends, receives and probes, in terms of ranks.

use super::Pml;
use super::departure::Mode;
use super::envelope::{ANY_SOURCE, Context, Envelope, Status};
use super::fold::Fold;
use super::task::until;
use super::transfer::{Outcome, Transfer};
use super::tuning::{SHARED_FRAME, Traffic};
use crate::btl::sm::CELL;
use crate::datatype::{Buffer, Plain};
use crate::error::Result;
use crate::group::Group;
use crate::sys::{caches, copy};
use std::any::Any;
use std::rc::Rc;

/// How long a blocking receive watches its sender's queue before it attends to everything else too.
const WATCH_SPINS: u32 = 256;

/// All that messages need of a communicator.
#[derive(Clone)]
pub struct Channel {
    pub pml: &'static Pml,
    pub context: Context,
    pub rank: u32,
    /// Whom ranks mean: the remote group, in an intercommunicator.
    pub peers: Group,
}

/// A message that a matched probe has claimed.
#[must_use]
pub struct Message {
    pml: &'static Pml,
    arrival: u32,
    pub status: Status,
    /// The object whose error handler a failure goes to.
    pub owner: Option<Rc<dyn Any>>,
}

impl Channel {
    #[inline]
    fn envelope(&self, source: u32, tag: i32) -> Envelope {
        Envelope { context: self.context, source, tag }
    }

    /// Sends a short message to a neighbour, if that needs no waiting. Says whether it did.
    #[inline(always)]
    pub fn try_send(&self, dest: u32, tag: i32, data: &Buffer) -> bool {
        // SAFETY: the data is copied before this returns.
        unsafe { data.plain() }.is_some_and(|data| self.try_send_plain(dest, tag, data, Traffic::TwoWay))
    }

    #[inline(always)]
    pub fn try_send_plain(&self, dest: u32, tag: i32, data: Plain, traffic: Traffic) -> bool {
        match data.size() {
            ..=copy::SHORT => self.try_send_light::<{ copy::SHORT }>(dest, tag, data),
            len if len <= SHARED_FRAME => self.try_send_light::<SHARED_FRAME>(dest, tag, data),
            len => len <= CELL && self.try_send_on_cell(dest, tag, data, traffic),
        }
    }

    /// Compiled apart from its callers and for two ranges of length, so that the shortest path keeps to registers.
    #[inline(never)]
    fn try_send_light<const MOST: usize>(&self, dest: u32, tag: i32, data: Plain) -> bool {
        data.size() <= MOST && self.send_at_once(dest, tag, data, Traffic::TwoWay)
    }

    #[inline(never)]
    fn try_send_on_cell(&self, dest: u32, tag: i32, data: Plain, traffic: Traffic) -> bool {
        caches::here().fills_one_cell && self.send_at_once(dest, tag, data, traffic)
    }

    #[inline(always)]
    fn send_at_once(&self, dest: u32, tag: i32, data: Plain, traffic: Traffic) -> bool {
        self.pml.endpoint.borrow_mut().send_at_once(self.peers.proc(dest), self.envelope(self.rank, tag), data, traffic)
    }

    #[inline(never)]
    pub fn start_send(&self, dest: u32, tag: i32, data: Buffer, mode: Mode) -> Transfer {
        let send =
            self.pml.endpoint.borrow_mut().send(self.peers.proc(dest), self.envelope(self.rank, tag), data, mode);
        self.pml.wake_threads();
        Transfer::new(self.pml, Some(self.pml.or_die(send)))
    }

    #[inline(always)]
    pub fn isend(&self, dest: u32, tag: i32, data: Buffer) -> Transfer {
        match self.try_send(dest, tag, &data) {
            true => Transfer::new(self.pml, None),
            false if self.context.is_internal() && !self.pml.tasks.is_polling() => {
                self.start_send(dest, tag, data, Mode::Prompt)
            }
            false => self.start_send(dest, tag, data, Mode::Standard),
        }
    }

    /// Like [`isend`](Self::isend), for a caller that goes on to wait for this and for a receive.
    #[inline(always)]
    pub fn isend_in_exchange(&self, dest: u32, tag: i32, data: Buffer) -> Transfer {
        match self.try_send(dest, tag, &data) {
            true => Transfer::new(self.pml, None),
            false => self.start_send(dest, tag, data, Mode::Exchange),
        }
    }

    pub fn issend(&self, dest: u32, tag: i32, data: Buffer) -> Transfer {
        let (to, envelope) = (self.peers.proc(dest), self.envelope(self.rank, tag));
        let at_once = |data| self.pml.endpoint.borrow_mut().send_synchronous_at_once(to, envelope, data);
        // SAFETY: the data is copied before this returns.
        match unsafe { data.plain() }.and_then(at_once) {
            None => self.start_send(dest, tag, data, Mode::Synchronous),
            send => Transfer::new(self.pml, send),
        }
    }

    #[inline(never)]
    pub fn send_and_wait(&self, dest: u32, tag: i32, data: Buffer) {
        self.start_send(dest, tag, data, Mode::Prompt).wait();
    }

    #[inline(always)]
    pub fn irecv(&self, source: u32, tag: i32, into: Buffer) -> Transfer {
        let recv = self.pml.with_protocol(
            #[inline(always)]
            |protocol| protocol.post(self.envelope(source, tag), into, None),
        );
        Transfer::new(self.pml, Some(recv))
    }

    /// `source` shares memory with this process: only there do frames end between elements.
    pub fn irecv_folding(&self, source: u32, tag: i32, into: Buffer, fold: Fold) -> Transfer {
        let recv = self.pml.with_protocol(|protocol| protocol.post(self.envelope(source, tag), into, Some(fold)));
        Transfer::new(self.pml, Some(recv))
    }

    /// Receives a short message from a neighbour if it comes in a moment, by the shortest path there is.
    #[inline(always)]
    pub fn try_recv(&self, source: u32, tag: i32, into: &Buffer) -> Option<Status> {
        // SAFETY: the data is copied before this returns.
        unsafe { into.plain() }.filter(|_| source != ANY_SOURCE).and_then(|into| self.try_recv_plain(source, tag, into))
    }

    /// `source` is a rank.
    #[inline(always)]
    pub fn try_recv_plain(&self, source: u32, tag: i32, into: Plain) -> Option<Status> {
        let spins = self.spins();
        let mut endpoint = self.pml.endpoint.borrow_mut();
        let status = endpoint.receive_at_once(self.peers.proc(source), self.envelope(source, tag), into, spins)?;
        self.pml.or_die(endpoint.reply());
        Some(status)
    }

    #[inline(always)]
    pub(super) fn spins(&self) -> u32 {
        if self.pml.shares_cpu() || self.pml.tasks.is_polling() { 0 } else { WATCH_SPINS }
    }

    /// A neighbour's next message, if a receive would get it. Not for any source: programs expect a receive from any
    /// source to get the message that they have probed, and only the queue of unexpected ones has such an order.
    pub fn peek(&self, source: u32, tag: i32, may_wait: bool) -> Option<Status> {
        let (from, spins) =
            ((source != ANY_SOURCE).then(|| self.peers.proc(source))?, if may_wait { self.spins() } else { 0 });
        self.pml.endpoint.borrow_mut().peek(from, self.envelope(source, tag), spins)
    }

    #[inline(always)]
    pub fn recv(&self, source: u32, tag: i32, into: Buffer) -> Outcome {
        match self.try_recv(source, tag, &into) {
            Some(status) => Outcome { status, result: Ok(()) },
            None => self.post_and_wait(source, tag, into),
        }
    }

    #[inline(never)]
    pub fn post_and_wait(&self, source: u32, tag: i32, into: Buffer) -> Outcome {
        self.irecv(source, tag, into).wait()
    }

    /// Looks among the messages that have arrived, and makes no progress.
    pub fn probe(&self, source: u32, tag: i32) -> Option<Status> {
        let protocol = &self.pml.endpoint.borrow().protocol;
        protocol.unexpected.find(self.envelope(source, tag)).map(|arrival| protocol.status_of(arrival))
    }

    /// Like a probe, but no receive can match the message afterwards.
    pub fn claim(&self, source: u32, tag: i32) -> Option<Message> {
        let protocol = &mut self.pml.endpoint.borrow_mut().protocol;
        let arrival = protocol.claim(self.envelope(source, tag))?;
        Some(Message { pml: self.pml, arrival, status: protocol.status_of(arrival), owner: None })
    }

    /// Receives a message of any length.
    pub async fn recv_vec(&self, source: u32, tag: i32) -> Result<(Vec<u8>, Status)> {
        let mut claimed = None;
        until(|| {
            claimed = self.claim(source, tag);
            claimed.is_some()
        })
        .await;
        let message = claimed.expect("just awaited");
        let bytes = Buffer::scratch(message.status.bytes);
        // Even with no memory for it, since its sender may be waiting.
        let status = message.irecv(bytes.clone().unwrap_or_else(|_| Buffer::empty())).await;
        Ok((bytes?.to_vec(), status?))
    }
}

impl Message {
    pub fn irecv(self, into: Buffer) -> Transfer {
        let recv = self.pml.with_protocol(|protocol| protocol.receive_claimed(self.arrival, into));
        Transfer::new(self.pml, Some(recv))
    }
}

//! The origin's end of the message path to one target.

use super::control::LockKind;
use super::place::Operation;
use super::protocol::{ANSWER, Access, LONGEST_INLINE_OPERAND, OPERAND, ORDER, Order};
use crate::comm::wire::encode;
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;
use crate::pml::{Channel, Transfer};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

pub struct Courier {
    channel: Channel,
    target: u32,
    /// Oldest first.
    in_flight: RefCell<VecDeque<InFlight>>,
    /// How many transfers have left the queue.
    finished: Cell<u64>,
    /// Orders have gone out since the last flush.
    is_dirty: Cell<bool>,
    /// A lock that is asked for only if the epoch turns out to touch this target.
    deferred_lock: Cell<Option<LockKind>>,
    was_refused: Cell<bool>,
}

struct InFlight {
    transfer: Transfer,
    is_flush: bool,
}

impl Courier {
    pub fn new(channel: Channel, target: u32) -> Courier {
        Courier {
            channel,
            target,
            in_flight: RefCell::default(),
            finished: Cell::new(0),
            is_dirty: Cell::new(false),
            deferred_lock: Cell::new(None),
            was_refused: Cell::new(false),
        }
    }

    pub fn defer_lock(&self, kind: LockKind) {
        self.deferred_lock.set(Some(kind));
    }

    pub fn lock(&self, kind: LockKind) {
        self.order(encode(&Order::Lock(kind)));
    }

    pub fn access(&self, operation: Operation, runs: Vec<(usize, usize)>) {
        let Operation { action, operand, result } = operation;
        if let Some(kind) = self.deferred_lock.take() {
            self.lock(kind);
        }
        let (operand_len, wants_result) = (operand.len(), !result.is_empty());
        let mut message = encode(&Order::Access(Access { action, runs, operand_len, wants_result }));
        if wants_result {
            self.track(self.channel.irecv(self.target, ANSWER, result), false);
        }
        if operand_len <= LONGEST_INLINE_OPERAND {
            let start = message.len();
            message.resize(start + operand_len, 0);
            operand.read(0, &mut message[start..]);
            self.order(message);
        } else {
            self.order(message);
            self.track(self.channel.isend(self.target, OPERAND, operand), false);
        }
        self.reap();
    }

    /// Asks the target to say when it has carried out all orders so far, and then to release the lock, if any.
    pub fn ask_for_flush(&self, unlock: Option<LockKind>) {
        let unlock = unlock.filter(|_| self.deferred_lock.take().is_none());
        if self.is_dirty.get() || unlock.is_some() {
            self.order(encode(&Order::Flush(unlock)));
            self.track(self.channel.irecv(self.target, ANSWER, Buffer::from_slice(&[0])), true);
            self.is_dirty.set(false);
        }
    }

    /// Ends an epoch of `MPI_Win_start`, which has to be over only here. But a target that `may_refuse` has to answer.
    pub fn complete(&self, may_refuse: bool) {
        if may_refuse {
            self.ask_for_flush(None);
        }
        self.order(encode(&Order::Complete));
    }

    fn order(&self, message: Vec<u8>) {
        self.is_dirty.set(true);
        self.track(self.channel.isend(self.target, ORDER, Buffer::from_slice(&message)), false);
    }

    fn track(&self, transfer: Transfer, is_flush: bool) {
        if !transfer.is_trivial() {
            self.in_flight.borrow_mut().push_back(InFlight { transfer, is_flush });
        }
    }

    /// Stands for all that has been started so far.
    pub fn mark(&self) -> u64 {
        self.finished.get() + self.in_flight.borrow().len() as u64
    }

    pub fn has_passed(&self, mark: u64) -> bool {
        self.reap();
        self.finished.get() >= mark
    }

    /// Waits for all that has been started so far.
    pub fn settle(&self) -> Result<()> {
        let mark = self.mark();
        self.channel.pml.wait_until(|| self.has_passed(mark).then_some(()));
        ensure!(
            !self.was_refused.take(),
            RmaRange,
            "an access named memory that rank {} has not attached",
            self.target
        );
        Ok(())
    }

    fn reap(&self) {
        let mut in_flight = self.in_flight.borrow_mut();
        while let Some(oldest) = in_flight.front_mut()
            && let Some(outcome) = oldest.transfer.try_finish()
        {
            self.was_refused.update(|refused| refused || oldest.is_flush && outcome.status.bytes > 0);
            self.finished.update(|finished| finished + 1);
            in_flight.pop_front();
        }
    }
}

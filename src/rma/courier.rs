//! The origin's end of the message path to one target.

use super::control::LockKind;
use super::epochs::Few;
use super::place::Operation;
use super::protocol::{ANSWER, Access, LONGEST_INLINE, ORDER, Order, Reply, Runs};
use crate::comm::wire::encode_onto;
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;
use crate::pml::{Channel, Request, Transfer, until};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

/// Orders wait no longer once they or their results come to this many bytes.
const FULL: usize = 6 << 10;

/// Only the targets that have been sent something since the whole window was last flushed have one.
pub struct Couriers {
    channel: Channel,
    may_refuse: bool,
    by_target: RefCell<BTreeMap<u32, Rc<Courier>>>,
}

impl Couriers {
    pub fn new(channel: Channel, may_refuse: bool) -> Couriers {
        Couriers { channel, may_refuse, by_target: RefCell::default() }
    }

    /// Makes one if there is none.
    pub fn to(&self, target: u32) -> Rc<Courier> {
        let new = || Rc::new(Courier::new(self.channel.clone(), target, self.may_refuse));
        self.by_target.borrow_mut().entry(target).or_insert_with(new).clone()
    }

    /// That of one target if it has one, or with no target all.
    fn active(&self, target: Option<u32>) -> Few<Rc<Courier>> {
        let by_target = self.by_target.borrow();
        match target {
            Some(target) => by_target.get(&target).cloned().into_iter().collect(),
            None => by_target.values().cloned().collect(),
        }
    }

    /// Waits for all that the [`active`](Self::active) ones have started, and gives the first error.
    #[inline]
    pub fn settle(&self, target: Option<u32>) -> Result<()> {
        if self.by_target.borrow().is_empty() { Ok(()) } else { self.settle_active(target) }
    }

    /// The same, and until the targets have carried it out.
    #[inline]
    pub fn flush(&self, target: Option<u32>) -> Result<()> {
        if self.by_target.borrow().is_empty() {
            return Ok(());
        }
        self.ask_for_flush(target);
        self.settle_active(target)
    }

    pub fn ask_for_flush(&self, target: Option<u32>) {
        self.active(target).iter().for_each(|courier| courier.ask_for_flush(None));
    }

    fn settle_active(&self, target: Option<u32>) -> Result<()> {
        let outcome = self.active(target).into_iter().map(|courier| courier.settle()).fold(Ok(()), Result::and);
        if target.is_none() {
            // Another thread may be about to use one.
            self.by_target.borrow_mut().retain(|_, courier| Rc::strong_count(courier) > 1 || !courier.is_idle());
        }
        outcome
    }
}

pub struct Courier {
    channel: Channel,
    target: u32,
    /// Only a dynamic window's owner knows what is attached to it.
    may_refuse: bool,
    unsent: RefCell<Unsent>,
    /// Oldest first.
    in_flight: RefCell<VecDeque<(Transfer, Errand)>>,
    /// How many transfers have left the queue.
    finished: Cell<u64>,
    /// There have been orders since the last flush.
    is_dirty: Cell<bool>,
    was_refused: Cell<bool>,
    /// The marks of pending requests, oldest first, and what completes each.
    requests: RefCell<VecDeque<(u64, Completion)>>,
}

type Completion = Box<dyn FnOnce()>;

/// When an access has to be sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Haste {
    Now,
    ByEndOfEpoch,
}

/// Orders that will go as one message.
#[derive(Default)]
struct Unsent {
    orders: Vec<u8>,
    /// Where the parts of their shared answer go, and how long they are.
    results: Vec<(Buffer, usize)>,
    results_len: usize,
}

/// What a transfer is for.
enum Errand {
    /// It moves bytes from or to their own place.
    Data,
    /// The answer to a flush.
    Verdict,
    /// A shared answer, and the places of its parts.
    Results(Buffer, Vec<(Buffer, usize)>),
}

impl Courier {
    fn new(channel: Channel, target: u32, may_refuse: bool) -> Courier {
        Courier {
            channel,
            target,
            may_refuse,
            unsent: RefCell::default(),
            in_flight: RefCell::default(),
            finished: Cell::new(0),
            is_dirty: Cell::new(false),
            was_refused: Cell::new(false),
            requests: RefCell::default(),
        }
    }

    fn is_idle(&self) -> bool {
        !self.is_dirty.get() && !self.was_refused.get() && self.in_flight.borrow().is_empty()
    }

    /// The order goes with the next access or flush.
    pub fn lock(&self, kind: LockKind) {
        self.note(&Order::Lock(kind));
    }

    /// `len` bytes of the target are accessed.
    pub fn access(&self, operation: Operation, runs: Runs, len: usize, haste: Haste) {
        let Operation { action, operand, result } = operation;
        let may_wait = haste == Haste::ByEndOfEpoch && len <= LONGEST_INLINE;
        let reply = match result.is_empty() {
            true => Reply::None,
            false if may_wait && !self.may_refuse => Reply::Shared,
            false => Reply::Alone,
        };
        let access = Access { action, runs, operand_len: operand.len(), reply };
        let is_inline = access.inline_len() == operand.len();
        self.note(&Order::Access(access));
        let mut unsent = self.unsent.borrow_mut();
        if is_inline {
            operand.append_to(&mut unsent.orders);
        }
        match reply {
            Reply::None => {}
            Reply::Alone => self.track(self.channel.irecv(self.target, ANSWER, result), Errand::Data),
            Reply::Shared => {
                unsent.results.push((result, len));
                unsent.results_len += len;
            }
        }
        let is_full = unsent.orders.len().max(unsent.results_len) >= FULL;
        drop(unsent);
        if !may_wait || is_full {
            self.dispatch();
            if !is_inline {
                self.track(self.channel.isend(self.target, ORDER, operand), Errand::Data);
            }
            self.reap();
        }
    }

    /// Asks the target to say when it has carried out all orders so far, and then to release the lock, if any.
    pub fn ask_for_flush(&self, unlock: Option<LockKind>) {
        if self.is_dirty.get() || unlock.is_some() {
            self.note(&Order::Flush(unlock));
            self.track(self.channel.irecv(self.target, ANSWER, Buffer::from_slice(&[0])), Errand::Verdict);
            self.is_dirty.set(false);
            self.dispatch();
        }
    }

    /// Ends an epoch of `MPI_Win_start`, which has to be over only here, unless the target may refuse an access.
    pub fn complete(&self) {
        if self.may_refuse {
            self.ask_for_flush(None);
        }
        self.note(&Order::Complete);
        self.dispatch();
    }

    fn note(&self, order: &Order) {
        self.is_dirty.set(true);
        encode_onto(order, &mut self.unsent.borrow_mut().orders);
    }

    fn dispatch(&self) {
        let Unsent { orders, results, results_len } = self.unsent.take();
        if !results.is_empty() {
            let answer = Buffer::scratch(results_len).expect("memory for a short answer");
            let transfer = self.channel.irecv(self.target, ANSWER, answer.clone());
            self.track(transfer, Errand::Results(answer, results));
        }
        if !orders.is_empty() {
            self.track(self.channel.isend(self.target, ORDER, Buffer::from_slice(&orders)), Errand::Data);
        }
    }

    fn track(&self, transfer: Transfer, errand: Errand) {
        if !transfer.is_trivial() {
            self.in_flight.borrow_mut().push_back((transfer, errand));
        }
    }

    /// Stands for all that has been started so far, which then waits no longer to be sent.
    fn mark(&self) -> u64 {
        self.dispatch();
        self.finished.get() + self.in_flight.borrow().len() as u64
    }

    fn has_passed(&self, mark: u64) -> bool {
        self.reap();
        self.finished.get() >= mark
    }

    /// Completes when all that has been started so far has. One task serves all the requests, however many they are.
    pub fn request(self: Rc<Self>) -> Request {
        let mark = self.mark();
        if self.has_passed(mark) {
            return Request::done();
        }
        let (request, complete) = Request::promised();
        self.requests.borrow_mut().push_back((mark, Box::new(complete)));
        if self.requests.borrow().len() == 1 {
            self.channel.pml.spawn(until(move || {
                let mut requests = self.requests.borrow_mut();
                while let Some((_, complete)) = requests.pop_front_if(|(mark, _)| self.has_passed(*mark)) {
                    complete();
                }
                requests.is_empty()
            }));
        }
        request
    }

    /// Waits for all that has been started so far.
    fn settle(&self) -> Result<()> {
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
        while let Some((oldest, errand)) = in_flight.front_mut()
            && let Some(outcome) = oldest.try_finish()
        {
            match errand {
                Errand::Data => {}
                Errand::Verdict => self.was_refused.update(|refused| refused || outcome.status.bytes > 0),
                Errand::Results(answer, results) => {
                    let mut at = 0;
                    for (result, len) in results {
                        result.store_part(0, &answer.slice(at, *len));
                        at += *len;
                    }
                }
            }
            self.finished.update(|finished| finished + 1);
            in_flight.pop_front();
        }
    }
}

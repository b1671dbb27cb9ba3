//! The target's end of the message path.

use super::control::{LockKind, Locker};
use super::exposed::Exposed;
use super::place::{Action, Operation};
use super::protocol::{ANSWER, Access, COMPLETED, ORDER, Order, Reply};
use crate::comm::wire::decode_prefix;
use crate::datatype::{Buffer, Datatype, Predefined, Recipe, Unit};
use crate::error::Result;
use crate::pml::{ANY_SOURCE, Channel, Message, until};
use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter::once;
use std::rc::Rc;

/// Attends to a desk until it is dropped.
pub struct Service {
    _is_open: Rc<()>,
}

pub struct Desk {
    channel: Channel,
    exposed: Rc<Exposed>,
    /// The messages that wait behind the one in hand, for each origin that is being served. An origin that waits for
    /// a lock, or is slow to send its data, holds up no other.
    queues: RefCell<BTreeMap<u32, VecDeque<Message>>>,
    /// Origins that will be told of a refused access at their next flush.
    refused: RefCell<BTreeSet<u32>>,
}

impl Desk {
    pub fn new(channel: Channel, exposed: Rc<Exposed>) -> Rc<Desk> {
        Rc::new(Desk { channel, exposed, queues: RefCell::default(), refused: RefCell::default() })
    }

    pub fn serve(self: &Rc<Self>) -> Service {
        let (desk, is_open) = (self.clone(), Rc::new(()));
        let service = Rc::downgrade(&is_open);
        self.channel.pml.spawn(until(move || {
            while let Some(order) = desk.channel.claim(ANY_SOURCE, ORDER) {
                desk.accept(order);
            }
            service.strong_count() == 0
        }));
        Service { _is_open: is_open }
    }

    fn accept(self: &Rc<Self>, order: Message) {
        let origin = order.status.source;
        match self.queues.borrow_mut().entry(origin) {
            Entry::Occupied(mut queue) => return queue.get_mut().push_back(order),
            Entry::Vacant(place) => place.insert(VecDeque::new()),
        };
        let desk = self.clone();
        self.channel.pml.serve(async move {
            let mut next = Some(order);
            while let Some(order) = next {
                desk.carry_out(origin, order).await?;
                next = desk.next_from(origin);
            }
            desk.queues.borrow_mut().remove(&origin);
            Ok(())
        });
    }

    fn next_from(&self, origin: u32) -> Option<Message> {
        self.queues.borrow_mut().get_mut(&origin).and_then(VecDeque::pop_front)
    }

    async fn receive_operand(&self, origin: u32, into: Buffer) -> Result<()> {
        let transfer = match self.next_from(origin) {
            Some(message) => message.irecv(into),
            None => self.channel.irecv(origin, ORDER, into),
        };
        transfer.await.map(drop)
    }

    async fn carry_out(&self, origin: u32, message: Message) -> Result<()> {
        let bytes = Buffer::scratch(message.status.bytes)?;
        message.irecv(bytes.clone()).await?;
        // SAFETY: the message has filled the buffer, which nothing writes to again.
        let (mut rest, mut shared_answer) = (unsafe { &*bytes.as_bytes() }, Vec::new());
        while !rest.is_empty() {
            let order;
            (order, rest) = decode_prefix(rest)?;
            match order {
                Order::Lock(kind) => self.locker(origin).lock(once(self.exposed.control()), kind).await,
                Order::Access(access) => {
                    let inline = bytes.slice(bytes.len() - rest.len(), access.inline_len());
                    rest = &rest[inline.len()..];
                    self.access(origin, access, inline, &mut shared_answer).await?;
                }
                Order::Flush(unlock) => self.flush(origin, unlock),
                Order::Complete => {
                    let as_origin = Channel { rank: origin, ..self.channel.clone() };
                    as_origin.isend(self.channel.rank, COMPLETED, Buffer::empty()).await?;
                }
            }
        }
        if !shared_answer.is_empty() {
            self.channel.isend(origin, ANSWER, Buffer::from_slice(&shared_answer)).await?;
        }
        Ok(())
    }

    fn locker(&self, origin: u32) -> Locker<'_> {
        self.exposed.locker(self.channel.pml, origin)
    }

    fn flush(&self, origin: u32, unlock: Option<LockKind>) {
        if let Some(kind) = unlock {
            self.locker(origin).unlock(self.exposed.control(), kind);
        }
        let verdict: &[u8] = if self.refused.borrow_mut().remove(&origin) { &[1] } else { &[] };
        drop(self.channel.isend(origin, ANSWER, Buffer::from_slice(verdict)));
    }

    async fn access(&self, origin: u32, access: Access, inline: Buffer, shared_answer: &mut Vec<u8>) -> Result<()> {
        let Access { action, runs, operand_len, reply } = access;
        let is_admitted = runs.iter().all(|&(at, len)| self.exposed.admits(at..at.saturating_add(len)));
        let place = if is_admitted { self.place(&runs)? } else { Buffer::empty() };
        let is_put = is_admitted && matches!(action, Action::Put);

        let mut operand = inline;
        if operand.len() < operand_len {
            operand = if is_put { place.clone() } else { Buffer::scratch(operand_len)? };
            self.receive_operand(origin, operand.clone()).await?;
            if is_put {
                return Ok(());
            }
        }
        let result = if !is_admitted {
            self.refused.borrow_mut().insert(origin);
            Buffer::empty()
        } else if matches!(action, Action::Get) {
            place
        } else {
            let result = if reply == Reply::None { Buffer::empty() } else { Buffer::scratch(place.len())? };
            let operation = Operation { action, operand, result };
            operation.perform(&place, self.exposed.control(), self.channel.rank)?;
            operation.result
        };
        match reply {
            Reply::None => {}
            Reply::Alone => drop(self.channel.isend(origin, ANSWER, result).await?),
            Reply::Shared => result.append_to(shared_answer),
        }
        Ok(())
    }

    fn place(&self, runs: &[(usize, usize)]) -> Result<Buffer> {
        let base = self.exposed.base();
        if let &[(at, len)] = runs {
            // SAFETY: the run has been checked against the window, whose memory the program keeps until it is freed.
            return Ok(unsafe { Buffer::from_raw(base.wrapping_add(at), len) });
        }
        let (displacements, blocklengths) = runs.iter().map(|&(at, len)| (at as i64, len as i64)).unzip();
        let recipe = Recipe::Indexed { blocklengths, displacements, unit: Unit::Bytes };
        let datatype = Datatype::predefined(Predefined::Byte).derive(recipe)?;
        // SAFETY: as above, for each run.
        Ok(unsafe { Buffer::new(base, 1, &datatype) })
    }
}

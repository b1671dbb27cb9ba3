//! Sends and receives in progress.

use super::envelope::{Envelope, Status};
use super::fold::Fold;
use super::frame::OpId;
use crate::datatype::Buffer;
use crate::group::Proc;
use crate::sys::copy::{self, Stores};
use crate::sys::prefetch::Lookahead;
use std::cell::Cell;
use std::collections::HashMap;
use std::ops::{Index, IndexMut};

/// All that a short receive needs. It is as long as a cache line, and programs post thousands.
pub struct Op {
    pub buffer: Buffer,
    /// A send's envelope, a receive's pattern and, once that has matched, its message's envelope.
    pub envelope: Envelope,
    pub stage: Stage,
    /// The length of the message, which may be more than a receive has room for.
    pub len: usize,
    /// Nobody will ask for the outcome.
    pub detached: bool,
    /// Somebody has asked whether it is over.
    pub is_awaited: Cell<bool>,
    /// It is a receive with a [`Fold`], which is kept aside as few have one.
    folds: bool,
    /// The one behind it, among the vacant places or in the line of posted receives.
    pub next: OpId,
}

const _: () = assert!(size_of::<Op>() == copy::LINE);

/// The rest of an operation, once it has a message that takes more than one step.
#[derive(Clone, Copy)]
struct TransferState {
    peer: Proc,
    /// Bytes that have yet to move, or to be released.
    outstanding: usize,
}

/// Past the end of all places.
pub const NO_OP: OpId = OpId::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A receive with no message yet.
    Posted,
    /// A send that may have no receive yet.
    Unmatched,
    Moving,
    Done,
    Cancelled,
    /// The place is not in use.
    Vacant,
}

impl Op {
    /// Where a receive's bytes may be written as they are.
    #[inline]
    pub fn landing(&self) -> Option<*mut u8> {
        self.buffer.contiguous().filter(|_| !self.folds)
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Done | Stage::Cancelled)
    }

    /// Completes a receive with a whole message, if that takes no more than a copy.
    #[inline(always)]
    pub fn complete_with(&mut self, envelope: Envelope, bytes: &[u8]) -> bool {
        let Some(start) = self.landing().filter(|_| bytes.len() <= self.buffer.len() && !self.detached) else {
            return false;
        };
        (self.envelope, self.len, self.stage) = (envelope, bytes.len(), Stage::Done);
        // SAFETY: the bytes fit the buffer, which is the receive's to write.
        unsafe { copy::bytes(bytes.as_ptr(), start, bytes.len()) };
        true
    }

    /// Whether it is over, for somebody who wants it to be.
    #[inline]
    pub fn poll(&self) -> bool {
        self.is_awaited.set(true);
        self.is_over()
    }

    #[inline]
    pub fn status(&self) -> Status {
        match self.stage {
            Stage::Cancelled => Status { cancelled: true, ..Status::EMPTY },
            _ => Status::of(self.envelope, self.len.min(self.buffer.len())),
        }
    }
}

/// Operations are written and cleared where they lie: copying one costs as much as all else that a short message needs.
pub struct Ops {
    places: Vec<Op>,
    transfers: Vec<TransferState>,
    first_vacant: OpId,
    in_use: usize,
    lookahead: Lookahead,
    folds: HashMap<OpId, Fold>,
}

impl Default for Ops {
    fn default() -> Ops {
        Ops {
            places: Vec::new(),
            transfers: Vec::new(),
            first_vacant: NO_OP,
            in_use: 0,
            lookahead: Lookahead::NONE,
            folds: HashMap::new(),
        }
    }
}

impl Ops {
    #[inline(always)]
    pub fn get(&self, id: OpId) -> Option<&Op> {
        self.places.get(id as usize)
    }

    #[inline(always)]
    pub fn start(&mut self, buffer: Buffer, envelope: Envelope, stage: Stage) -> OpId {
        if self.get(self.first_vacant).is_none() {
            self.grow();
        }
        self.fetch_around(self.first_vacant);
        let (id, op) = (self.first_vacant, &mut self.places[self.first_vacant as usize]);
        (self.first_vacant, self.in_use) = (std::mem::replace(&mut op.next, NO_OP), self.in_use + 1);
        (op.len, op.envelope, op.stage) = (buffer.len(), envelope, stage);
        (op.detached, op.is_awaited, op.folds) = (false, Cell::new(false), false);
        // The buffer of a vacant place has nothing to drop.
        std::mem::forget(std::mem::replace(&mut op.buffer, buffer));
        id
    }

    #[cold]
    fn grow(&mut self) {
        let (buffer, envelope, is_awaited) = (Buffer::empty(), Envelope::default(), Cell::new(false));
        self.places.push(Op {
            buffer,
            envelope,
            stage: Stage::Vacant,
            len: 0,
            detached: false,
            is_awaited,
            folds: false,
            next: NO_OP,
        });
        self.transfers.push(TransferState { peer: Proc(0), outstanding: 0 });
        self.first_vacant = self.places.len() as OpId - 1;
        self.lookahead = Lookahead::for_entries(self.places.len());
    }

    /// For an operation whose `len` is known: all those bytes are outstanding.
    #[inline(always)]
    pub fn begin_transfer(&mut self, id: OpId, peer: Proc) {
        self.transfers[id as usize] = TransferState { peer, outstanding: self[id].len };
    }

    pub fn peer(&self, id: OpId) -> Proc {
        self.transfers[id as usize].peer
    }

    #[inline(always)]
    pub fn outstanding(&self, id: OpId) -> usize {
        self.transfers[id as usize].outstanding
    }

    #[inline(always)]
    pub fn fetch_around(&self, id: OpId) {
        self.lookahead.around(&self.places, id as usize);
    }

    pub fn add_fold(&mut self, recv: OpId, fold: Fold) {
        self[recv].folds = true;
        self.folds.insert(recv, fold);
    }

    /// Gives a receive bytes of its message, and drops those that it has no room for.
    #[inline(always)]
    pub fn fill(&self, recv: OpId, offset: usize, bytes: &[u8]) {
        let op @ Op { buffer, .. } = &self[recv];
        let len = bytes.len().min(buffer.len().saturating_sub(offset));
        match op.landing() {
            // SAFETY: `len` is clipped to the buffer, which is the receive's to write.
            Some(start) => unsafe {
                copy::storing(bytes.as_ptr(), start.wrapping_add(offset), len, || Stores::for_message(op.len))
            },
            None if len > 0 => self.fill_indirectly(recv, offset, &bytes[..len]),
            None => {}
        }
    }

    #[inline(never)]
    fn fill_indirectly(&self, recv: OpId, offset: usize, bytes: &[u8]) {
        let op = &self[recv];
        if op.folds { self.folds[&recv].apply(&op.buffer, offset, bytes) } else { op.buffer.write(offset, bytes) }
    }

    /// Accounts for `len` of the outstanding bytes. An operation with none to begin with is settled exactly once.
    #[inline(always)]
    pub fn settle(&mut self, id: OpId, len: usize) {
        let outstanding = &mut self.transfers[id as usize].outstanding;
        *outstanding -= len;
        if *outstanding == 0 {
            self.end(id, Stage::Done);
        }
    }

    #[inline(always)]
    pub fn end(&mut self, id: OpId, stage: Stage) {
        self[id].stage = stage;
        if self[id].detached {
            self.detach(id);
        }
    }

    #[inline(never)]
    pub fn detach(&mut self, id: OpId) {
        self[id].detached = true;
        if self[id].is_over() {
            self.remove(id);
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, id: OpId) {
        self.fetch_around(id);
        let op = &mut self.places[id as usize];
        (op.stage, op.next, self.in_use) =
            (Stage::Vacant, std::mem::replace(&mut self.first_vacant, id), self.in_use - 1);
        op.buffer.release();
        if op.folds {
            self.remove_fold(id);
        }
    }

    #[cold]
    fn remove_fold(&mut self, id: OpId) {
        self.folds.remove(&id);
    }

    pub fn count(&self) -> usize {
        self.in_use
    }

    pub fn iter(&self) -> impl Iterator<Item = &Op> {
        self.ids().map(|id| &self[id])
    }

    pub fn ids(&self) -> impl Iterator<Item = OpId> {
        (0..self.places.len() as OpId).filter(|&id| self[id].stage != Stage::Vacant)
    }
}

impl Index<OpId> for Ops {
    type Output = Op;

    #[inline]
    fn index(&self, id: OpId) -> &Op {
        &self.places[id as usize]
    }
}

impl IndexMut<OpId> for Ops {
    #[inline]
    fn index_mut(&mut self, id: OpId) -> &mut Op {
        &mut self.places[id as usize]
    }
}

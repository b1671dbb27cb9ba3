//! What an algorithm sees of a communicator, and the rounds of messages that it is made of.

use super::tree::Tree;
use crate::datatype::Buffer;
use crate::error;
use crate::error::{Error, Result};
use crate::pml::{Channel, Fold, Transfer};
use smallvec::SmallVec;
use std::cell::Cell;

/// The first error of a collective. The rank carries on regardless, so that the others do not wait for it forever.
#[derive(Default)]
pub struct Fault(Cell<Option<Error>>);

impl Fault {
    #[cold]
    fn note(&self, error: Error) {
        self.0.set(self.0.take().or(Some(error)));
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.take().map_or(Ok(()), Err)
    }
}

#[derive(Clone, Copy)]
pub struct Peers<'a> {
    pub channel: &'a Channel,
    pub tag: i32,
    pub fault: &'a Fault,
}

impl<'a> Peers<'a> {
    #[inline]
    pub fn rank(self) -> u32 {
        self.channel.rank
    }

    #[inline]
    pub fn size(self) -> u32 {
        self.channel.peers.size()
    }

    pub fn tree(self) -> Tree {
        Tree::new(self.size())
    }

    /// The rank `distance` places up, round the circle. `distance` is at most the size.
    #[inline]
    pub fn after(self, distance: u32) -> u32 {
        let rank = self.rank() + distance;
        if rank < self.size() { rank } else { rank - self.size() }
    }

    #[inline]
    pub fn before(self, distance: u32) -> u32 {
        self.after(self.size() - distance)
    }

    /// Every other rank, from the next one on, so that ranks do not all address the same one at once.
    #[inline]
    pub fn others(self) -> impl Iterator<Item = u32> {
        (1..self.size()).map(move |distance| self.after(distance))
    }

    #[inline]
    pub fn round(self) -> Round<'a> {
        Round { peers: self, pending: SmallVec::new() }
    }

    pub async fn send(self, dest: u32, data: Buffer) {
        self.settle(self.channel.isend(dest, self.tag, data).await);
    }

    pub async fn recv(self, source: u32, room: Buffer) {
        if !self.try_recv(source, &room) {
            self.settle(self.channel.irecv(source, self.tag, room).await);
        }
    }

    #[inline(never)]
    fn try_recv(self, source: u32, room: &Buffer) -> bool {
        self.channel.try_recv(source, self.tag, room).is_some()
    }

    /// Receives a message of any length.
    pub async fn recv_vec(self, source: u32) -> Result<Vec<u8>> {
        Ok(self.channel.recv_vec(source, self.tag).await?.0)
    }

    /// A rank's message to itself.
    #[inline]
    pub fn copy(self, data: &Buffer, room: &Buffer) {
        self.copy_from(self.rank(), data, room);
    }

    /// A rank's message that is here without having been sent.
    #[inline]
    pub fn copy_from(self, source: u32, data: &Buffer, room: &Buffer) {
        let (len, most) = (data.len(), room.len());
        if len <= most {
            room.copy_from(data);
        } else {
            self.report(error!(Truncate, "rank {source} sends {len} bytes, but this rank expects {most}"));
        }
    }

    fn report(self, error: Error) {
        self.fault.note(error);
    }

    #[inline]
    pub fn settle<T>(self, outcome: Result<T>) {
        if let Err(error) = outcome {
            self.report(error);
        }
    }
}

/// Messages that are in flight together. Sends go first: the peer is waiting for them.
pub struct Round<'a> {
    peers: Peers<'a>,
    pending: SmallVec<[Transfer; 16]>,
}

impl Round<'_> {
    #[inline]
    pub fn send(&mut self, dest: u32, data: Buffer) {
        let transfer = self.peers.channel.isend(dest, self.peers.tag, data);
        if !transfer.is_trivial() {
            self.pending.push(transfer);
        }
    }

    #[inline]
    pub fn recv(&mut self, source: u32, room: Buffer) {
        if !self.pending.is_empty() || !self.peers.try_recv(source, &room) {
            self.post(source, room);
        }
    }

    /// Like `recv`, but does not look whether the message is about to come.
    #[inline(never)]
    pub fn post(&mut self, source: u32, room: Buffer) {
        self.pending.push(self.peers.channel.irecv(source, self.peers.tag, room));
    }

    pub fn post_folding(&mut self, source: u32, room: Buffer, fold: Fold) {
        self.pending.push(self.peers.channel.irecv_folding(source, self.peers.tag, room, fold));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn is_over(&self) -> bool {
        self.pending.iter().all(Transfer::is_complete)
    }

    /// Like `send`, but an empty block is no message. The receiver uses `recv_block`.
    #[inline]
    pub fn send_block(&mut self, dest: u32, data: Buffer) {
        if !data.is_empty() {
            self.send(dest, data);
        }
    }

    #[inline]
    pub fn recv_block(&mut self, source: u32, room: Buffer) {
        if !room.is_empty() {
            self.recv(source, room);
        }
    }

    /// Waits for every message. The round can then be used again.
    pub async fn finish(&mut self) {
        while let Some(transfer) = self.pending.pop() {
            self.peers.settle(transfer.await);
        }
    }
}

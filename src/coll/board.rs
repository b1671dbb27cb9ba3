//! A board: shared memory at which the ranks of one host meet, in place of sending each other messages.
//!
//! Each rank writes its part and counts itself in; the last to come lets them all go. So a meeting takes one turn of
//! every rank on its CPU, however many share it, and there is no root whose turn the others have to wait for.

use super::peers::Peers;
use crate::datatype::Buffer;
use crate::pml::until;
use crate::sys::host_memory::{HostAddress, HostMemory, Region};
use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A meeting's sheet has this many bytes for each rank.
pub const ROW: usize = 16 << 10;

#[repr(C, align(128))]
struct Counter(AtomicU64);

#[repr(C)]
struct Head {
    arrivals: Counter,
    /// The number of the latest meeting that is over.
    released: Counter,
    departures: Counter,
}

/// A head, then two sets of seats, then two sheets. Meetings take the sets and sheets in turns: whoever comes to one
/// has done reading the last, so the one before that is free.
pub struct Board {
    memory: HostMemory,
    region: Region,
    ranks: usize,
    meetings: Cell<u64>,
}

fn sheets_at(ranks: usize) -> usize {
    (size_of::<Head>() + 2 * ranks * size_of::<AtomicU64>()).next_multiple_of(align_of::<Head>())
}

impl Board {
    /// Collective. If there is no memory for it at one rank, none gets it.
    pub async fn new(peers: Peers<'_>, memory: &HostMemory) -> Option<Board> {
        let ranks = peers.size() as usize;
        let region = if peers.rank() == 0 { offer(peers, memory).await } else { accept(peers, memory).await };
        Some(Board { memory: memory.clone(), region: region?.disowned(), ranks, meetings: Cell::new(0) })
    }

    fn head(&self) -> &Head {
        // SAFETY: the region starts with a head, which is all atomics and valid as zeros.
        unsafe { &*self.region.start().cast() }
    }

    pub fn meeting<'a>(&'a self, peers: Peers<'a>) -> Meeting<'a> {
        self.meetings.update(|meetings| meetings + 1);
        let (number, start) = (self.meetings.get(), self.region.start());
        let first_row = number as usize % 2 * self.ranks;
        // SAFETY: the region has room for both sets and both sheets, and the board outlives the meeting.
        let (seats, sheet) = unsafe {
            let seats = start.add(size_of::<Head>()).cast::<AtomicU64>().add(first_row);
            let sheet = start.add(sheets_at(self.ranks) + first_row * ROW);
            (std::slice::from_raw_parts(seats, self.ranks), Buffer::from_raw(sheet, self.ranks * ROW))
        };
        Meeting { head: self.head(), peers, number, seats, sheet }
    }
}

async fn offer(peers: Peers<'_>, memory: &HostMemory) -> Option<Region> {
    let ranks = peers.size() as usize;
    let mut region = memory.allocate(sheets_at(ranks) + 2 * ranks * ROW).ok();
    let address = Buffer::from_slice(&region.as_ref().map(Region::address).unwrap_or_default().to_bytes());
    for other in peers.others() {
        peers.send(other, address.clone()).await;
    }
    let is_mapped = Buffer::from_slice(&[0]);
    for other in peers.others() {
        peers.recv(other, is_mapped.clone()).await;
        region = region.filter(|_| is_mapped.to_vec() == [1]);
    }
    for other in peers.others() {
        peers.send(other, Buffer::from_slice(&[region.is_some().into()])).await;
    }
    region
}

async fn accept(peers: Peers<'_>, memory: &HostMemory) -> Option<Region> {
    let address = Buffer::from_slice(&[0; HostAddress::SIZE]);
    peers.recv(0, address.clone()).await;
    let address = HostAddress::from_bytes(&address.to_vec().as_chunks().0[0]);
    let region = memory.map(address.region, address.region_size).ok();
    peers.send(0, Buffer::from_slice(&[region.is_some().into()])).await;
    let is_agreed = Buffer::from_slice(&[0]);
    peers.recv(0, is_agreed.clone()).await;
    region.filter(|_| is_agreed.to_vec() == [1])
}

impl Drop for Board {
    /// Others may still be reading, so the last to leave frees the memory.
    fn drop(&mut self) {
        if self.head().departures.0.fetch_add(1, AcqRel) + 1 == self.ranks as u64 {
            self.memory.adopt(&mut self.region);
        }
    }
}

pub struct Meeting<'a> {
    head: &'a Head,
    peers: Peers<'a>,
    number: u64,
    /// For each rank, its note and the low half of the number of the meeting that it last came to.
    seats: &'a [AtomicU64],
    /// A rank writes its part of this before it attends, and may read all of it afterwards.
    pub sheet: Buffer,
}

impl Meeting<'_> {
    /// Waits for all ranks. The last of them to come runs `conclude`, which sees what they have written.
    pub async fn attend(&self, note: u32, conclude: impl FnOnce()) {
        let channel = self.peers.channel;
        self.seats[channel.rank as usize].store(self.number << 32 | u64::from(note), Relaxed);
        if self.head.arrivals.0.fetch_add(1, AcqRel) + 1 == self.number * self.seats.len() as u64 {
            conclude();
            self.head.released.0.store(self.number, Release);
            return channel.peers.iter().for_each(|proc| channel.pml.wake(proc));
        }
        until(|| {
            channel.announce_absence(|| self.first_absent());
            // Acquire pairs with the Release above.
            self.head.released.0.load(Acquire) >= self.number
        })
        .await
    }

    fn first_absent(&self) -> Option<u32> {
        (0..self.peers.size()).find(|&rank| self.seats[rank as usize].load(Relaxed) >> 32 != self.number << 32 >> 32)
    }

    /// What each rank has attended with.
    pub fn notes(&self) -> impl Iterator<Item = u32> {
        self.seats.iter().map(|seat| seat.load(Relaxed) as u32)
    }
}

//! A communicator's shared segment, in which its ranks count themselves in, in place of sending each other messages.
//!
//! ```text
//! | arrivals | released | retired | departures | even flags | odd flags | even data area | odd data area |
//!                                                one for each rank       a row for each rank
//! ```
//!
//! In each epoch every rank writes its part and counts itself in, and the last to come releases all. That takes one turn
//! of every rank on its CPU, however many share it, and there is no root whose turn the others have to wait for. Epochs
//! take the two halves in turns: whoever comes to one has done reading the last, so the one before that is free.

use crate::coll::peers::Peers;
use crate::counters::Counter;
use crate::datatype::Buffer;
use crate::memory::{HostMemory, Region};
use crate::pml::Channel;
use crate::progress::until;
use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A data area has this many bytes for each rank.
pub const ROW: usize = 16 << 10;

#[repr(C, align(128))]
struct Padded(AtomicU64);

#[repr(C)]
struct Head {
    arrivals: Padded,
    /// The number of the latest epoch that is over.
    released: Padded,
    /// Not zero once a rank has failed in a call, and so may have missed an epoch. No epoch ends after that.
    retired: Padded,
    departures: Padded,
}

pub struct Segment {
    memory: HostMemory,
    region: Region,
    ranks: usize,
    epochs: Cell<u64>,
}

fn data_at(ranks: usize) -> usize {
    (size_of::<Head>() + 2 * ranks * size_of::<AtomicU64>()).next_multiple_of(align_of::<Head>())
}

impl Segment {
    pub fn size_for(ranks: u32) -> usize {
        data_at(ranks as usize) + 2 * ranks as usize * ROW
    }

    /// Every rank passes the same new region.
    pub fn new(memory: &HostMemory, region: Region, ranks: u32) -> Segment {
        assert!(region.size() >= Segment::size_for(ranks));
        Segment { memory: memory.clone(), region: region.disowned(), ranks: ranks as usize, epochs: Cell::new(0) }
    }

    fn head(&self) -> &Head {
        // SAFETY: the region starts with a head, which is all atomics and valid as zeros.
        unsafe { &*self.region.start().cast() }
    }

    pub fn retire(&self, channel: &Channel) {
        self.head().retired.0.store(1, Release);
        channel.peers.iter().for_each(|proc| channel.pml.wake(proc));
    }

    /// `None` if the segment is retired.
    pub fn next_epoch<'a>(&'a self, peers: Peers<'a>) -> Option<Epoch<'a>> {
        (self.head().retired.0.load(Relaxed) == 0).then(|| self.epochs.update(|epochs| epochs + 1))?;
        let (number, start) = (self.epochs.get(), self.region.start());
        let first_row = number as usize % 2 * self.ranks;
        // SAFETY: the region has room for both halves, and the segment outlives the epoch.
        let (flags, data) = unsafe {
            let flags = start.add(size_of::<Head>()).cast::<AtomicU64>().add(first_row);
            let data = start.add(data_at(self.ranks) + first_row * ROW);
            (std::slice::from_raw_parts(flags, self.ranks), Buffer::from_raw(data, self.ranks * ROW))
        };
        Some(Epoch { head: self.head(), peers, number, flags, data })
    }
}

impl Drop for Segment {
    /// Others may still be reading, so the last to leave frees the memory.
    fn drop(&mut self) {
        if self.head().departures.0.fetch_add(1, AcqRel) + 1 == self.ranks as u64 {
            self.memory.adopt(&mut self.region);
        }
    }
}

pub struct Epoch<'a> {
    head: &'a Head,
    peers: Peers<'a>,
    number: u64,
    /// For each rank, the low half of the number of the epoch that it last came to, above its value.
    flags: &'a [AtomicU64],
    /// A rank writes its part of this before it arrives, and may read all of it afterwards.
    pub data: Buffer,
}

impl Epoch<'_> {
    /// Waits for all ranks. The last of them runs `conclude`, which sees what they have written.
    /// False, at every rank that has come, if the segment is retired first.
    pub async fn arrive(&self, value: u32, conclude: impl FnOnce()) -> bool {
        let (channel, Head { arrivals, released, retired, .. }) = (self.peers.channel, self.head);
        self.peers.count(Counter::SegmentCalls);
        self.flags[channel.rank as usize].store(self.number << 32 | u64::from(value), Relaxed);
        if arrivals.0.fetch_add(1, AcqRel) + 1 == self.number * self.flags.len() as u64 {
            conclude();
            released.0.store(self.number, Release);
            channel.peers.iter().for_each(|proc| channel.pml.wake(proc));
        }
        // Acquire pairs with the Release above, and with that in `retire`, which comes after any epoch that ends.
        let is_released = || released.0.load(Acquire) >= self.number;
        until(|| {
            channel.announce_absence(|| self.first_absent());
            is_released() || retired.0.load(Acquire) != 0
        })
        .await;
        is_released()
    }

    fn first_absent(&self) -> Option<u32> {
        (0..self.peers.size()).find(|&rank| self.flags[rank as usize].load(Relaxed) >> 32 != self.number << 32 >> 32)
    }

    /// Whether every rank has arrived with this value.
    pub fn all_have(&self, value: u32) -> bool {
        self.flags.iter().all(|flag| flag.load(Relaxed) as u32 == value)
    }
}

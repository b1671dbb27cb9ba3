//! The shared file pointer: a counter in the memory of rank 0's host. Ranks elsewhere ask rank 0 to move it.
//!
//! Nothing is kept in the file system, so nothing is left there.

use super::agree::{Assembly, buffer_of, words_in};
use crate::error::Result;
use crate::pml::{ANY_SOURCE, Channel};
use crate::sys::host_memory::Region;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const ASK: i32 = 0;
const ANSWER: i32 = 1;
/// The tags below this one are taken here.
pub(super) const FIRST_FREE_TAG: i32 = 2;

pub(super) struct SharedPointer {
    channel: Channel,
    counter: Option<Rc<Counter>>,
    is_serving: bool,
}

enum Counter {
    Shared(Region),
    /// No other rank can reach it.
    Private(AtomicU64),
}

impl Counter {
    fn word(&self) -> &AtomicU64 {
        match self {
            // SAFETY: the region is page-aligned, lives as long as `self`, and every rank uses it as this atomic.
            Counter::Shared(region) => unsafe { AtomicU64::from_ptr(region.start().cast()) },
            Counter::Private(word) => word,
        }
    }
}

impl SharedPointer {
    pub async fn new(assembly: &Assembly, channel: &Channel, start: u64) -> Result<SharedPointer> {
        let pml = channel.pml;
        let is_near = |rank| pml.shares_memory_with(channel.peers.proc(rank));
        let memory = pml.host_memory().filter(|_| match channel.rank {
            0 => (1..assembly.size).any(is_near),
            _ => is_near(0),
        });
        let mut counter = None;
        let create = || {
            let region = memory.map(|memory| memory.allocate(size_of::<u64>())).transpose()?;
            let offset = region.as_ref().map_or(0, Region::offset);
            let created = region.map_or(Counter::Private(AtomicU64::new(0)), Counter::Shared);
            counter.insert(Rc::new(created)).word().store(start, Relaxed);
            Ok(offset)
        };
        let offset = assembly.once(create).await?;
        let mapped = memory.filter(|_| channel.rank > 0).map(|memory| memory.map(offset, size_of::<u64>()));
        let mapped = assembly.agree(mapped.transpose()).await?;

        let is_serving = channel.rank == 0 && !(1..assembly.size).all(is_near);
        if let Some(counter) = counter.as_ref().filter(|_| is_serving) {
            pml.serve(serve(channel.clone(), counter.clone()));
        }
        let counter = counter.or(mapped.map(|region| Rc::new(Counter::Shared(region))));
        Ok(SharedPointer { channel: channel.clone(), counter, is_serving })
    }

    /// Returns where it was.
    pub async fn advance(&self, etypes: u64) -> Result<u64> {
        if let Some(counter) = &self.counter {
            return Ok(counter.word().fetch_add(etypes, Relaxed));
        }
        let answer = buffer_of([0]);
        let answered = self.channel.irecv(0, ANSWER, answer.clone());
        self.channel.isend(0, ASK, buffer_of([etypes])).await?;
        answered.await?;
        Ok(words_in::<1>(&answer, 0)[0])
    }

    /// The counter itself, for rank 0 to use while the others wait.
    pub fn at_root(&self) -> &AtomicU64 {
        self.counter.as_ref().expect("rank 0 has the counter").word()
    }

    /// For when no rank will ask any more.
    pub async fn close(&self) -> Result<()> {
        if self.is_serving {
            self.channel.issend(0, ASK, buffer_of([])).await?;
        }
        Ok(())
    }
}

/// Answers until rank 0 itself asks. Few programs use the shared pointer, so only the first question starts the thread
/// that answers while this rank computes.
async fn serve(channel: Channel, counter: Rc<Counter>) -> Result<()> {
    let (question, mut background) = (buffer_of([0]), None);
    loop {
        let asker = channel.irecv(ANY_SOURCE, ASK, question.clone()).await?.source;
        if asker == 0 {
            return Ok(());
        }
        let was = counter.word().fetch_add(words_in::<1>(&question, 0)[0], Relaxed);
        channel.isend(asker, ANSWER, buffer_of([was])).await?;
        background = background.or_else(|| channel.pml.serve_in_background().ok());
    }
}

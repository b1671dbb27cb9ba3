//! Context ids. A process reserves a block that no other can reserve, and tells the members of a new communicator.
//! That communicator uses the first id and hands the rest to its children, with no message.

use super::wire::bcast;
use crate::coll::{CollContext, Sequence};
use crate::error::Result;
use crate::pml::{Context, Pml};
use crate::progress::{Waiters, until_woken};
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

const FRESH_IDS: u32 = 64;
/// A child gets this fraction of its parent's spare ids, so that its own children need no message either.
const SHARE: u32 = 8;

#[derive(Clone, Copy)]
pub struct Block {
    first: Context,
    len: u32,
}

impl Block {
    #[inline]
    pub fn reserve(pml: &Pml) -> Block {
        Block::starting_at(pml.process.reserve_contexts(FRESH_IDS.into()))
    }

    /// A whole block, as some process has reserved it.
    pub fn starting_at(first: Context) -> Block {
        Block { first, len: FRESH_IDS }
    }

    /// Collective: a block that the sequence's rank 0 reserves.
    pub async fn agree(pml: &Pml, sequence: Sequence) -> Result<Block> {
        let first = bcast(&sequence, 0, Some(Ok(Block::reserve(pml).first.0))).await?;
        Ok(Block::starting_at(Context(first)))
    }

    pub fn first(self) -> Context {
        self.first
    }

    pub fn half(self, which: u32) -> Block {
        let len = self.len / 2;
        Block { first: self.first.nth((which * len).into()), len }
    }
}

/// The first of a communicator's spare ids.
#[derive(Clone)]
enum Start {
    Known(Context),
    /// The call that found the spares used up is fetching more, and later calls do not wait to be given theirs.
    Awaited(Rc<Refill>),
}

#[derive(Default)]
struct Refill {
    start: OnceCell<Result<Context>>,
    waiters: Waiters,
}

pub struct Spares {
    start: RefCell<Start>,
    left: Cell<u32>,
}

impl Spares {
    pub fn after(used: u32, block: Block) -> Spares {
        Spares { start: RefCell::new(Start::Known(block.first.nth(used.into()))), left: Cell::new(block.len - used) }
    }

    /// Collective over `coll`. Which ids a call gets is settled here, in the order of the calls, not when it completes.
    pub fn take(
        &self,
        needed: u32,
        pml: &'static Pml,
        coll: &CollContext,
    ) -> impl Future<Output = Result<Block>> + use<> {
        let refill = (self.left.get() < needed).then(|| {
            self.start.replace(Start::Awaited(Rc::default()));
            self.left.set(FRESH_IDS);
            coll.begin()
        });
        let len = (self.left.get() / SHARE).max(needed);
        let offset = self.left.get() - len;
        self.left.set(offset);
        let start = self.start.borrow().clone();
        async move {
            let start = match start {
                Start::Known(start) => start,
                Start::Awaited(awaited) => {
                    if let Some(sequence) = refill {
                        // Boxed, so that the usual call does not carry room for a broadcast.
                        let fresh = Box::pin(Block::agree(pml, sequence)).await;
                        awaited.start.get_or_init(|| fresh.map(Block::first));
                        awaited.waiters.wake_all();
                    }
                    until_woken(|waker| {
                        awaited.waiters.add(waker);
                        awaited.start.get().is_some()
                    })
                    .await;
                    awaited.start.get().expect("it has just been awaited").clone()?
                }
            };
            Ok(Block { first: start.nth(offset.into()), len })
        }
    }
}

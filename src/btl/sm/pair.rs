//! The cache lines that a rank and a neighbour both write, and how they are watched.

use super::Neighbour;
use super::consumer::Consumer;
use super::link;
use super::shuttle::Shuttle;
use super::slate::{Mark, Reading, Slate};
use crate::sys::spin::{Gap, Lull};

pub struct Pair {
    pub shuttle: Shuttle,
    pub slate: Slate,
    shuttle_lull: Lull,
    slate_lull: Lull,
}

impl Pair {
    pub fn new(shuttle: Shuttle, slate: Slate) -> Pair {
        Pair { shuttle, slate, shuttle_lull: Lull::default(), slate_lull: Lull::default() }
    }

    /// The shuttle, and its lull if the next frame may be a reply in it.
    #[inline(always)]
    pub fn expect_frame(&mut self) -> (&mut Shuttle, Option<&mut Lull>) {
        let is_reply = std::mem::take(&mut self.shuttle.is_unanswered);
        (&mut self.shuttle, is_reply.then_some(&mut self.shuttle_lull))
    }

    /// Gives up if the neighbour has sent a frame, as that may be what it waits on or what it sends instead.
    #[inline(always)]
    pub fn watch_slate(&mut self, lane: Option<&Consumer>, mark: Mark, gap: Gap, spins: u32) -> Option<Reading> {
        gap.watch(
            spins,
            Some(&mut self.slate_lull),
            #[inline(always)]
            || match self.slate.read(mark) {
                _ if lane.is_some_and(|lane| !link::is_empty(lane, Some(&self.shuttle))) => Some(None),
                reading => reading.map(Some),
            },
        )?
    }
}

#[inline(always)]
pub fn shuttle_of(pairs: &mut [Option<Pair>], peer: Option<Neighbour>) -> Option<&mut Shuttle> {
    Some(&mut pairs.get_mut(peer?.index())?.as_mut()?.shuttle)
}

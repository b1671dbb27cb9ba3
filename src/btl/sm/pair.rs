//! The cache lines that a rank and a neighbour both write, and how they are watched.

use super::LocalPeer;
use super::consumer::Consumer;
use super::exchange::{Exchange, Mark, Reading};
use super::link;
use super::ping_pong::PingPong;
use crate::sys::spin::{Gap, Lull};

pub struct Pair {
    pub ping_pong: PingPong,
    pub exchange: Exchange,
    ping_pong_lull: Lull,
    exchange_lull: Lull,
}

impl Pair {
    pub fn new(ping_pong: PingPong, exchange: Exchange) -> Pair {
        Pair { ping_pong, exchange, ping_pong_lull: Lull::default(), exchange_lull: Lull::default() }
    }

    /// The ping-pong line, and its lull if the next frame may be a reply in it.
    #[inline(always)]
    pub fn expect_frame(&mut self) -> (&mut PingPong, Option<&mut Lull>) {
        let is_reply = std::mem::take(&mut self.ping_pong.is_unanswered);
        (&mut self.ping_pong, is_reply.then_some(&mut self.ping_pong_lull))
    }

    /// Gives up if the neighbour has sent a frame, as that may be what it waits on or what it sends instead.
    #[inline(always)]
    pub fn watch_exchange(&mut self, queue: Option<&Consumer>, mark: Mark, gap: Gap, spins: u32) -> Option<Reading> {
        gap.watch(
            spins,
            Some(&mut self.exchange_lull),
            #[inline(always)]
            || match self.exchange.read(mark) {
                _ if queue.is_some_and(|queue| !link::is_empty(queue, Some(&self.ping_pong))) => Some(None),
                reading => reading.map(Some),
            },
        )?
    }
}

#[inline(always)]
pub fn ping_pong_of(pairs: &mut [Option<Pair>], peer: Option<LocalPeer>) -> Option<&mut PingPong> {
    Some(&mut pairs.get_mut(peer?.index())?.as_mut()?.ping_pong)
}

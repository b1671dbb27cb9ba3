//! Swapping a word with a neighbour on their exchange line, in place of a message each way.
//!
//! Nothing is agreed beforehand. A rank that does not use the exchange line sends its message, and the other one sees that and
//! sends one too.

use super::channel::Channel;
use super::endpoint::Endpoint;
use super::envelope::Envelope;
use crate::btl::sm::{LocalPeer, Mark, Reading};
use crate::sys::lock;

/// One of a channel's swaps, which all its ranks make in the same order.
#[derive(Clone, Copy)]
pub struct Swap<'a> {
    channel: &'a Channel,
    /// Of the messages that take its place.
    tag: i32,
    mark: Mark,
}

impl Channel {
    /// `None` if this rank's swaps might overlap. `number` never repeats, and `len` bytes of a word count.
    #[inline(always)]
    pub fn swap(&self, number: u64, tag: i32, len: usize) -> Option<Swap<'_>> {
        let is_alone = !lock::is_shared() && !self.pml.tasks.is_polling();
        is_alone.then(|| Swap { channel: self, tag, mark: Mark::new(self.context.0, number, len) })
    }
}

impl Swap<'_> {
    /// `None` if the two ranks have no exchange line.
    #[inline(always)]
    pub fn give(self, dest: u32, word: u64) -> Option<LocalPeer> {
        let mut endpoint = self.channel.pml.endpoint.borrow_mut();
        let neighbour = endpoint.neighbour(self.channel.peers.proc(dest))?;
        endpoint.router.sm.as_mut()?.write_exchange(neighbour, self.mark, word).then_some(neighbour)
    }

    /// Waits for a rank that has been given a word. `None` if the two have to send messages after all.
    #[inline(always)]
    pub fn take(self, source: u32, neighbour: LocalPeer) -> Option<u64> {
        let message = Envelope { context: self.channel.context, source, tag: self.tag };
        let watched = self.watch(&mut self.channel.pml.endpoint.borrow_mut(), message, neighbour);
        match watched.or_else(|| self.wait(source, neighbour))? {
            Reading::Word(word) => Some(word),
            Reading::OtherLength => None,
        }
    }

    #[inline(always)]
    fn watch(self, endpoint: &mut Endpoint, message: Envelope, neighbour: LocalPeer) -> Option<Reading> {
        endpoint.may_take_fast_path(message).then_some(())?;
        endpoint.router.sm.as_mut()?.watch_exchange(neighbour, self.mark, self.channel.spins())
    }

    #[inline(never)]
    fn wait(self, source: u32, neighbour: LocalPeer) -> Option<Reading> {
        let Swap { channel, tag, mark } = self;
        let reading = channel.pml.wait_until(|| {
            channel.announce_absence(|| Some(source));
            let reading =
                channel.pml.endpoint.borrow().router.sm.as_ref().and_then(|sm| sm.read_exchange(neighbour, mark));
            (reading.is_some() || channel.probe(source, tag).is_some()).then_some(reading)
        });
        channel.pml.introspection.stir();
        // As behind a message, what the peer sent earlier has then arrived.
        channel.pml.progress();
        channel.pml.catch_up();
        reading
    }
}

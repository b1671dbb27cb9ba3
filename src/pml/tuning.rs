//! The sizes at which the protocol changes course, beside those that depend on the caches.

use super::envelope::Context;
use crate::btl::Route;
use crate::btl::sm::{CELL, STAGE};
use crate::sys::caches;
use crate::sys::copy::LINE;
use crate::sys::tuning::{KernelCopies, Tuning};
use std::ops::Range;

/// The longest message that always goes through shared memory in one frame. A longer one may fit a cell.
pub const SHARED_FRAME: usize = 8 << 10;

/// Short frames to the network that go at once, between two polls. Later ones are gathered into one write.
pub const PROMPT_FRAMES: u32 = 2;
pub const GATHERED_FRAME: usize = 4 << 10;

/// Whether a sender is thought to be receiving at the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    OneWay,
    TwoWay,
}

/// What a sender's circumstances say for sending a long message without asking.
#[derive(Clone, Copy)]
pub enum Sender {
    /// It stays to copy, so it would gain nothing from the answer but that there is a receive.
    Staying,
    /// The same in a collective, whose receive is about to be posted. Where one rank asks and the other does not, the
    /// two directions take turns.
    StayingInCollective,
    /// It has little else under way, so what it copies stays in the caches.
    Unhurried,
    Other,
}

/// A sender is unhurried with fewer operations than this.
pub const FEW_OPERATIONS: usize = 4;

/// The longest message that is sent without asking, by a transport whose frames hold `max_payload` bytes.
pub fn eager_limit(route: Route, sender: Sender, max_payload: usize) -> usize {
    match (route, sender) {
        (Route::Network(_), _) => 1 << 20,
        (_, Sender::StayingInCollective) => caches::here().most_eager_in_collective,
        (_, Sender::Staying) => 256 << 10,
        // It may leave, so all of the message should find room at once.
        (_, Sender::Unhurried) => (2 * max_payload).clamp(96 << 10, 256 << 10),
        (_, Sender::Other) => 96 << 10,
    }
}

/// The same for a synchronous message, which has to fit one frame. Its receiver says when it has matched.
pub fn synchronous_limit(route: Route, max_payload: usize) -> usize {
    max_payload.min(if let Route::Shared(_) = route { CELL } else { 1 << 20 })
}

/// The frames into which a message is cut for the ring, so that its receiver copies one out while the next goes in.
pub fn ring_frame(message_len: usize, is_contiguous: bool) -> usize {
    if is_contiguous && message_len > 2 * PART && !caches::here().is_mesh {
        // Even frames would leave a stub of each part.
        return PART / 2;
    }
    even_frame(message_len, if is_contiguous { 64 << 10 } else { STAGE })
}

/// The same for cells, if those are faster.
pub fn cell_frame(message_len: usize, traffic: Traffic, may_stream: bool) -> Option<usize> {
    let tuning = caches::here();
    let frame = if tuning.is_mesh { even_frame(message_len, CELL) } else { CELL };
    let pays = match traffic {
        Traffic::TwoWay if tuning.is_mesh => frame > SHARED_FRAME,
        // Far cores do better by way of memory once there is much to send, and sooner if both send.
        Traffic::OneWay if may_stream && !tuning.is_mesh => message_len <= 256 << 10,
        Traffic::TwoWay if may_stream => message_len <= 128 << 10,
        Traffic::OneWay => tuning.one_way_on_cells.contains(&message_len),
        Traffic::TwoWay => true,
    };
    pays.then_some(frame)
}

/// Frames are of one length, so that none is a stub, and on a mesh a cell is cached as far as its next payload goes.
fn even_frame(message_len: usize, longest: usize) -> usize {
    let shortest = (message_len / 2)
        .next_power_of_two()
        .clamp(SHARED_FRAME, if caches::here().fills_one_cell { CELL } else { 16 << 10 });
    let most = (message_len / 8).next_power_of_two().clamp(shortest, longest);
    message_len.div_ceil(message_len.div_ceil(most).max(1)).next_multiple_of(LINE)
}

const PART: usize = 128 << 10;

/// The parts in which a stream of `bytes` is sent, in order.
pub fn stream_parts(bytes: Range<usize>, route: Option<Route>) -> impl Iterator<Item = Range<usize>> {
    let goes_backwards = matches!(route, Some(Route::Shared(_))) && bytes.len() <= caches::here().most_sent_backwards;
    let parts = if goes_backwards { (bytes.len() / PART).max(1) } else { 1 };
    // The highest part takes the remainder, which alone would be a stub.
    let bound = move |part| if part == parts { bytes.end } else { bytes.start + part * PART };
    (0..parts).rev().map(move |part| bound(part)..bound(part + 1)).filter(|part| !part.is_empty())
}

/// A collective's message this long is offered if its receiver can read it in place.
pub const COLLECTIVE_IN_PLACE: usize = 8 << 10;

/// The same where ranks share CPUs and the kernel can copy it: no idle core would make a second copy for free.
pub const COLLECTIVE_IN_CROWD: usize = 24 << 10;

/// That, or as much more as stays in the caches while each of the host's `ranks` sends it to every other.
pub fn eager_limit_in_crowd(ranks: usize) -> usize {
    (caches::here().crowd_in_rings / ranks.pow(2)).clamp(COLLECTIVE_IN_CROWD, 256 << 10)
}

/// Where both buffers are in the host's memory, two idle ranks copy half each of a message this long.
pub const LEAST_HALVED: usize = 128 << 10;

/// `is_on_huge_pages` tells of the receive.
pub fn kernel_copies(is_on_huge_pages: impl FnOnce() -> bool) -> &'static KernelCopies {
    let Tuning { kernel_copies, kernel_copies_on_huge_pages, .. } = caches::here();
    kernel_copies_on_huge_pages.as_ref().filter(|_| is_on_huge_pages()).unwrap_or(kernel_copies)
}

/// Whatever its receive is like.
pub fn may_be_copied_by_kernel(len: usize, context: Context) -> bool {
    [kernel_copies(|| false), kernel_copies(|| true)]
        .iter()
        .any(|copies| copies.is_by_both(len, context.is_internal()) || copies.in_exchange.contains(&len))
}

/// The sender takes a little more than half, as some of the data is still in its cache.
pub fn senders_part(len: usize) -> usize {
    (len / 16 * 9).next_multiple_of(LINE)
}

/// Two cores that copy through a ring beat the kernel's one copy, so an offer waits this many steps for its sender to
/// come and take part. That is some ten microseconds.
pub const STEPS_FOR_SENDER: u32 = 256;

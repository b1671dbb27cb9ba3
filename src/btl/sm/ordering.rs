//! Keeps the frames of a queue and of its ping-pong line in one order.

use super::cells::FreeCells;
use super::consumer::Consumer;
use super::ping_pong::PingPong;
use super::producer::Producer;
use crate::btl::{Header, Payload};
use crate::counters::Counter;

const WORD: usize = size_of::<u64>();

/// Gives the way that the frame took, or `None` if there is no room.
#[inline(always)]
pub fn push(
    queue: &mut Producer,
    line: Option<&mut PingPong>,
    cells: &mut FreeCells,
    header: &Header,
    payload: Payload<'_>,
) -> Option<Counter> {
    let len = payload.size();
    let mut line = line.filter(|_| len <= WORD);
    if let Some(line) = &mut line
        && line.admits(header, len)
    {
        let mut word = 0u64;
        // SAFETY: the payload fits.
        unsafe { payload.write((&raw mut word).cast()) };
        line.push(queue.slots(), header, word);
        return Some(Counter::PingPongFrames);
    }
    let way = queue.push(header, payload, cells)?;
    if let Some(line) = line {
        line.note_sent(header, len);
    }
    Some(way)
}

#[inline(always)]
pub fn has_frame(queue: &Consumer, line: Option<&PingPong>) -> bool {
    queue.next().is_some() || line.is_some_and(|line| line.has_next(queue.slots()))
}

/// Shows the next frame, with its sender, to `accept`, and removes it unless that gives `None`.
#[inline(always)]
pub fn take<T>(
    queue: &mut Consumer,
    line: Option<&mut PingPong>,
    cells: &mut FreeCells,
    accept: impl FnOnce(u16, &Header, &[u8]) -> Option<T>,
) -> Option<T> {
    // The queue is read first: whoever sees its frame also sees any in the line that went before.
    let is_queue_empty = queue.next().is_none();
    match line {
        Some(line) if line.has_next(queue.slots()) => {
            let (header, word, len) = line.peek();
            let accepted = accept(line.peer, &header, &word.to_ne_bytes()[..len])?;
            line.pop();
            Some(accepted)
        }
        _ if is_queue_empty => None,
        line => queue.take(
            cells,
            #[inline(always)]
            |sender, header, payload| {
                let accepted = accept(sender, header, payload)?;
                if let Some(line) = line.filter(|_| payload.len() <= WORD) {
                    line.note_taken(header, payload.len());
                }
                Some(accepted)
            },
        ),
    }
}

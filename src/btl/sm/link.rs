//! Keeps the frames of a lane and of its shuttle in one order.

use super::lane::{Consumer, Producer};
use super::shuttle::{Shuttle, TINY};
use crate::btl::{Header, Payload};

/// False if there is no room.
#[inline(always)]
pub fn push(lane: &mut Producer, shuttle: Option<&mut Shuttle>, header: &Header, payload: Payload<'_>) -> bool {
    let len = payload.size();
    let shuttle = shuttle.filter(|_| len <= TINY);
    let Some(shuttle) = shuttle else { return lane.push(header, payload) };
    let mut bytes = [0; TINY];
    // SAFETY: the payload is tiny.
    unsafe { payload.write(bytes.as_mut_ptr()) };
    if shuttle.push(lane.frames() as u8, header, bytes, len) {
        return true;
    }
    let sent = lane.push(header, payload);
    if sent {
        shuttle.note_sent(header, len);
    }
    sent
}

#[inline(always)]
pub fn is_empty(lane: &Consumer, shuttle: Option<&Shuttle>) -> bool {
    lane.is_empty() && !shuttle.is_some_and(|shuttle| shuttle.is_next(lane.frames() as u8))
}

/// Shows the next frame, with its sender, to `accept`, and removes it unless that gives `None`.
#[inline(always)]
pub fn take<T>(
    lane: &mut Consumer,
    shuttle: Option<&mut Shuttle>,
    accept: impl FnOnce(u16, &Header, &[u8]) -> Option<T>,
) -> Option<T> {
    // The lane is looked at first: whoever sees its frame also sees any in the shuttle that went before.
    let is_lane_empty = lane.is_empty();
    match shuttle {
        Some(shuttle) if shuttle.is_next(lane.frames() as u8) => {
            let (header, bytes, len) = shuttle.peek();
            accept(shuttle.peer, &header, &bytes[..len]).inspect(|_| shuttle.pop())
        }
        _ if is_lane_empty => None,
        shuttle => lane.take(
            #[inline(always)]
            |sender, header, payload| {
                let accepted = accept(sender, header, payload)?;
                if let Some(shuttle) = shuttle.filter(|_| payload.len() <= TINY) {
                    shuttle.note_taken(header, payload.len());
                }
                Some(accepted)
            },
        ),
    }
}

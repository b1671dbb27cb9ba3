//! Keeps the frames of a queue and of its ping-pong line in one order.

use super::cells::Choice;
use super::consumer::Consumer;
use super::incoming::Incoming;
use super::ping_pong::{Cargo, PingPong, TINY};
use super::producer::Producer;
use super::queue::{LIGHT, Spot, Track};
use crate::btl::{Header, Inbox, Payload};
use crate::group::Proc;

/// `None` for a payload that gains nothing by the ping-pong line: one that fits in slots but not in a seat, or a long one.
#[inline(always)]
fn cargo_of(len: usize, track: &Track) -> Option<Cargo> {
    if len <= TINY { Some(Cargo::Tiny) } else { (track.stows(len) && len <= LIGHT).then_some(Cargo::Stowed) }
}

/// False if there is no room.
#[inline(always)]
pub fn push(
    queue: &mut Producer,
    ping_pong: Option<&mut PingPong>,
    header: &Header,
    payload: Payload<'_>,
    cells: Choice<'_>,
) -> bool {
    let len = payload.size();
    let mut ride = ping_pong.zip(cargo_of(len, &queue.track));
    if let Some((ping_pong, cargo)) = &mut ride
        && ping_pong.admits(*cargo, header, len)
    {
        let mut in_seat = [0; TINY];
        match cargo {
            // SAFETY: the payload is tiny.
            Cargo::Tiny => unsafe { payload.write(in_seat.as_mut_ptr()) },
            Cargo::Stowed if let Some(spot) = queue.stow(payload, cells) => in_seat = u64::from(spot.0).to_ne_bytes(),
            Cargo::Stowed => return false,
        }
        ping_pong.push(queue.frames(), *cargo, header, in_seat);
        return true;
    }
    let sent = queue.push(header, payload, cells);
    if let (true, Some((ping_pong, cargo))) = (sent, ride) {
        ping_pong.note_sent(cargo, header, len);
    }
    sent
}

#[inline(always)]
pub fn is_empty(queue: &Consumer, ping_pong: Option<&PingPong>) -> bool {
    queue.is_empty() && ping_pong.is_none_or(|ping_pong| ping_pong.next(queue.frames()).is_none())
}

/// Shows the next frame, with its sender, to `accept`, and removes it unless that gives `None`.
#[inline(always)]
pub fn take<T>(
    queue: &mut Consumer,
    ping_pong: Option<&mut PingPong>,
    accept: impl FnOnce(u16, &Header, Incoming<'_>) -> Option<T>,
) -> Option<T> {
    // The queue is looked at first: whoever sees its frame also sees any in the ping-pong line that went before.
    let (is_queue_empty, track) = (queue.is_empty(), queue.track);
    match ping_pong {
        Some(ping_pong) if let Some(cargo) = ping_pong.next(queue.frames()) => {
            let (peer, (header, in_seat, len)) = (ping_pong.peer, ping_pong.peek(cargo));
            let accepted = match cargo {
                Cargo::Tiny => accept(peer, &header, Incoming::whole(&in_seat[..len])),
                // SAFETY: the sender wrote the payload before it pushed this frame, whose turn it is.
                Cargo::Stowed => unsafe {
                    queue.take_stowed(
                        len,
                        Spot(u64::from_ne_bytes(in_seat) as u32),
                        #[inline(always)]
                        |payload| accept(peer, &header, payload),
                    )
                },
            };
            accepted.inspect(|_| ping_pong.pop())
        }
        _ if is_queue_empty => None,
        ping_pong => queue.take(
            #[inline(always)]
            |sender, header, payload| {
                let accepted = accept(sender, header, payload)?;
                if let Some((ping_pong, cargo)) = ping_pong.zip(cargo_of(payload.size(), &track)) {
                    ping_pong.note_taken(cargo, header, payload.size());
                }
                Some(accepted)
            },
        ),
    }
}

/// Takes up to `most` frames for as long as they fit their slots and none comes between them, as in a stream of short
/// messages, and says how many. It is apart from its caller so that the loop has the registers to itself.
#[inline(never)]
pub fn take_run(queue: &mut Consumer, ping_pong: &mut PingPong, most: u32, from: Proc, inbox: &mut impl Inbox) -> u32 {
    queue.take_short(
        most,
        #[inline(always)]
        |after, header, payload| {
            if inbox.is_sated() || ping_pong.next(after).is_some() {
                return false;
            } else if payload.len() <= TINY {
                ping_pong.note_taken(Cargo::Tiny, header, payload.len());
            }
            inbox.deliver(from, header, payload);
            true
        },
    )
}

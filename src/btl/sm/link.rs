//! Keeps the frames of a lane and of its shuttle in one order.

use super::consumer::Consumer;
use super::incoming::Incoming;
use super::lane::{LIGHT, Spot, Track};
use super::producer::Producer;
use super::shuttle::{Cargo, Shuttle, TINY};
use super::trays::Choice;
use crate::btl::{Header, Inbox, Payload};
use crate::group::Proc;

/// `None` for a payload that gains nothing by the shuttle: one that fits in slots but not in a seat, or a long one.
#[inline(always)]
fn cargo_of(len: usize, track: &Track) -> Option<Cargo> {
    if len <= TINY { Some(Cargo::Tiny) } else { (track.stows(len) && len <= LIGHT).then_some(Cargo::Stowed) }
}

/// False if there is no room.
#[inline(always)]
pub fn push(
    lane: &mut Producer,
    shuttle: Option<&mut Shuttle>,
    header: &Header,
    payload: Payload<'_>,
    trays: Choice<'_>,
) -> bool {
    let len = payload.size();
    let mut ride = shuttle.zip(cargo_of(len, &lane.track));
    if let Some((shuttle, cargo)) = &mut ride
        && shuttle.admits(*cargo, header, len)
    {
        let mut in_seat = [0; TINY];
        match cargo {
            // SAFETY: the payload is tiny.
            Cargo::Tiny => unsafe { payload.write(in_seat.as_mut_ptr()) },
            Cargo::Stowed if let Some(spot) = lane.stow(payload, trays) => in_seat = u64::from(spot.0).to_ne_bytes(),
            Cargo::Stowed => return false,
        }
        shuttle.push(lane.frames(), *cargo, header, in_seat);
        return true;
    }
    let sent = lane.push(header, payload, trays);
    if let (true, Some((shuttle, cargo))) = (sent, ride) {
        shuttle.note_sent(cargo, header, len);
    }
    sent
}

#[inline(always)]
pub fn is_empty(lane: &Consumer, shuttle: Option<&Shuttle>) -> bool {
    lane.is_empty() && shuttle.is_none_or(|shuttle| shuttle.next(lane.frames()).is_none())
}

/// Shows the next frame, with its sender, to `accept`, and removes it unless that gives `None`.
#[inline(always)]
pub fn take<T>(
    lane: &mut Consumer,
    shuttle: Option<&mut Shuttle>,
    accept: impl FnOnce(u16, &Header, Incoming<'_>) -> Option<T>,
) -> Option<T> {
    // The lane is looked at first: whoever sees its frame also sees any in the shuttle that went before.
    let (is_lane_empty, track) = (lane.is_empty(), lane.track);
    match shuttle {
        Some(shuttle) if let Some(cargo) = shuttle.next(lane.frames()) => {
            let (peer, (header, in_seat, len)) = (shuttle.peer, shuttle.peek(cargo));
            let accepted = match cargo {
                Cargo::Tiny => accept(peer, &header, Incoming::whole(&in_seat[..len])),
                // SAFETY: the sender wrote the payload before it pushed this frame, whose turn it is.
                Cargo::Stowed => unsafe {
                    lane.take_stowed(
                        len,
                        Spot(u64::from_ne_bytes(in_seat) as u32),
                        #[inline(always)]
                        |payload| accept(peer, &header, payload),
                    )
                },
            };
            accepted.inspect(|_| shuttle.pop())
        }
        _ if is_lane_empty => None,
        shuttle => lane.take(
            #[inline(always)]
            |sender, header, payload| {
                let accepted = accept(sender, header, payload)?;
                if let Some((shuttle, cargo)) = shuttle.zip(cargo_of(payload.size(), &track)) {
                    shuttle.note_taken(cargo, header, payload.size());
                }
                Some(accepted)
            },
        ),
    }
}

/// Takes up to `most` frames for as long as they fit their slots and none comes between them, as in a stream of short
/// messages, and says how many. It is apart from its caller so that the loop has the registers to itself.
#[inline(never)]
pub fn take_run(lane: &mut Consumer, shuttle: &mut Shuttle, most: u32, from: Proc, inbox: &mut impl Inbox) -> u32 {
    lane.take_short(
        most,
        #[inline(always)]
        |after, header, payload| {
            if inbox.is_sated() || shuttle.next(after).is_some() {
                return false;
            } else if payload.len() <= TINY {
                shuttle.note_taken(Cargo::Tiny, header, payload.len());
            }
            inbox.deliver(from, header, payload);
            true
        },
    )
}

//! The receiving end of a queue.

use super::cells::Held;
use super::forecast::Forecast;
use super::incoming::Incoming;
use super::queue::{Position, Spot, Track};
use crate::btl::Header;
use crate::sys::{caches, copy, prefetch};
use std::sync::atomic::Ordering::{Relaxed, Release};

/// The consumer gives slots back this many at a time, as the producer's core keeps taking the line in which it says so.
const SLOTS_RETURNED: u32 = 16;

#[inline(always)]
fn len_in(stamp: u64) -> usize {
    (stamp >> 32) as usize
}

pub struct Consumer {
    pub track: Track,
    at: Position,
    /// What the latest frame came on, for the caller to keep.
    pub cell: Option<Held>,
    pub forecast: Forecast,
}

impl Consumer {
    pub fn new(track: Track) -> Consumer {
        Consumer { track, at: Position::default(), cell: None, forecast: Forecast::default() }
    }

    /// How many slots have been taken. It wraps.
    #[inline]
    pub fn frames(&self) -> u32 {
        self.at.frames
    }

    #[inline(always)]
    fn stamp(&self) -> Option<u64> {
        self.track.stamp(self.at.frames)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.stamp().is_none()
    }

    #[inline(always)]
    pub fn is_next_short(&self) -> bool {
        self.stamp().is_some_and(|stamp| len_in(stamp) <= copy::SHORT)
    }

    pub fn is_next_on_cell(&self) -> bool {
        // SAFETY: the stamp says that the frame is written, with a long payload.
        self.stamp().is_some_and(|stamp| self.track.stows(len_in(stamp)) && unsafe { self.spot() }.cell().is_some())
    }

    /// Of the next frame, which must be written and have a long payload.
    #[inline(always)]
    unsafe fn spot(&self) -> Spot {
        // SAFETY: passed on from the caller.
        unsafe { self.track.slot(self.at.frames).payload.get().cast::<Spot>().read() }
    }

    /// Fetches the lines for a next payload of `len` bytes, so that they travel beside the frame's own line.
    #[inline(always)]
    pub fn anticipate(&self, len: usize) {
        if !self.track.stows(len) {
            return prefetch::for_reading(self.track.payload(self.at.frames).wrapping_add(copy::SHORT));
        }
        let (start, _) = self.track.place(self.at.bytes, len);
        prefetch::run(start, len);
    }

    /// Shows the next frame, with its sender, to `accept`, and removes it unless that gives `None`.
    #[inline(always)]
    pub fn take<T>(&mut self, accept: impl FnOnce(u16, &Header, Incoming<'_>) -> Option<T>) -> Option<T> {
        let (frame, stamp) = (self.at.frames, self.stamp()?);
        let (slot, len) = (self.track.slot(frame), len_in(stamp));
        // SAFETY: the stamp says that the frame is written, and it stays until `consumed` moves past it.
        let (header, spot) = unsafe { (&*slot.header.get(), self.track.stows(len).then(|| self.spot())) };
        let (payload, end) = match spot {
            None => {
                // SAFETY: as above.
                (Incoming::whole(unsafe { std::slice::from_raw_parts(self.track.payload(frame), len) }), self.at.bytes)
            }
            // SAFETY: as above.
            Some(spot) => unsafe { self.find(len, spot) },
        };
        let accepted = accept((stamp >> 16) as u16, header, payload)?;
        self.at = self.at.next(end);
        if let Some(spot) = spot {
            // SAFETY: as above.
            unsafe { self.vacate(len, spot) };
        } else if len > copy::SHORT {
            self.pass_overrun_slot();
        }
        if frame ^ self.at.frames >= SLOTS_RETURNED {
            self.give_back();
        }
        Some(accepted)
    }

    /// Like [`take`](Self::take), for up to `most` frames that fit their slots. `accept` is told how many slots went before.
    #[inline(always)]
    pub fn take_short(&mut self, most: u32, mut accept: impl FnMut(u32, &Header, &[u8]) -> bool) -> u32 {
        let (track, first) = (self.track, self.at.frames);
        let mut frame = first;
        while frame != first.wrapping_add(most)
            && let Some(len) = track.stamp(frame).map(len_in)
            && len <= copy::SHORT
        {
            let slot = track.slot(frame);
            // SAFETY: the stamp says that the frame is written, and it stays until `consumed` moves past it.
            let (header, payload) = unsafe { (&*slot.header.get(), &*slot.payload.get()) };
            if !accept(frame, header, &payload[..len]) {
                break;
            }
            frame = frame.wrapping_add(1);
        }
        self.at.frames = frame;
        if first ^ frame >= SLOTS_RETURNED {
            self.give_back();
        }
        frame.wrapping_sub(first)
    }

    /// What a payload has left there must not pass for a stamp, when the slot's turn comes again.
    #[inline]
    fn pass_overrun_slot(&mut self) {
        let slot = self.track.slot(self.at.frames);
        self.at = self.at.next(self.at.bytes);
        slot.stamp.store(u64::from(self.at.frames as u16), Relaxed);
    }

    /// Like [`take`](Self::take), for a payload that has no slot.
    ///
    /// # Safety
    /// It must be the next one, from a `Producer::stow` that has happened before.
    #[inline(always)]
    pub unsafe fn take_stowed<T>(
        &mut self,
        len: usize,
        spot: Spot,
        accept: impl FnOnce(Incoming<'_>) -> Option<T>,
    ) -> Option<T> {
        // SAFETY: passed on from the caller.
        let (payload, end) = unsafe { self.find(len, spot) };
        let accepted = accept(payload)?;
        self.at.bytes = end;
        // SAFETY: passed on from the caller.
        unsafe { self.vacate(len, spot) };
        Some(accepted)
    }

    /// The next stowed payload, which must have been written, and the ring's count of bytes after it.
    #[inline(always)]
    unsafe fn find(&self, len: usize, spot: Spot) -> (Incoming<'static>, u32) {
        let (start, end) = match spot.cell() {
            None if spot == Spot::NEXT_IN_RING => self.track.place(self.at.bytes, len),
            None => self.track.place(self.track.rewind(self.at.bytes), len),
            Some((cell, false)) => {
                let start = self.track.cells[cell as usize].start();
                prefetch::run(start, len.min(caches::here().fetched_from_cell));
                (start, self.at.bytes)
            }
            Some((cell, true)) => {
                let (gauge, cell) = (&self.track.gauges[cell as usize], &self.track.cells[cell as usize]);
                // SAFETY: it stays there until its spot is vacated.
                return (unsafe { Incoming::filling(cell, gauge, len) }, self.at.bytes);
            }
        };
        // SAFETY: as above.
        (Incoming::whole(unsafe { std::slice::from_raw_parts(start, len) }), end)
    }

    /// Once for each stowed payload, when it has been read.
    #[inline(always)]
    unsafe fn vacate(&mut self, len: usize, spot: Spot) {
        let Some((cell, was_early)) = spot.cell() else { return self.give_back() };
        self.forecast.learn(self.track.cells[cell as usize].start(), len, caches::here().most_anticipated_on_cell);
        if was_early {
            self.track.gauges[cell as usize].clear(len);
        }
        // SAFETY: the producer has given it up, and is done with it.
        self.cell = Some(unsafe { Held::take_over(cell) });
    }

    #[inline(always)]
    fn give_back(&self) {
        self.track.queue.consumed.0.store(self.at.to_word(), Release);
    }
}

//! One peer's queues on their way into its transport.

use super::counters::Counters;
use super::frame::{Frame, OpId, Place, Span};
use super::op::Ops;
use super::peer::{Outgoing, Peer, Stream};
use super::tuning::{self, Traffic};
use crate::btl::sm::{Announce, Sm};
use crate::btl::{Payload, Route, Router, Sent, Urgency};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::group::Proc;
use crate::sys::caches;
use crate::sys::host_memory::HostAddress;

pub struct SendQueue<'a> {
    pub to: Proc,
    pub route: Route,
    pub urgency: Urgency,
    pub peer: &'a mut Peer,
    pub ops: &'a mut Ops,
    pub router: &'a mut Router,
    pub counters: &'a mut Counters,
    pub moved: bool,
}

impl SendQueue<'_> {
    /// Says whether nothing is left, here or in the transport.
    pub fn drain(&mut self) -> Result<bool> {
        self.send_while_room()?;
        if matches!(self.route, Route::Network(_)) && !self.router.network.is_flushed(self.to) {
            return Ok(false);
        }
        for (send, len) in self.peer.held.drain(..) {
            self.ops.settle(send, len);
            self.moved = true;
        }
        Ok(self.peer.frames.is_empty() && self.peer.streams.is_empty())
    }

    fn send_while_room(&mut self) -> Result<()> {
        loop {
            let had_room = match (self.peer.frames.front(), self.peer.streams.front()) {
                (Some(&outgoing), _) => self.send_frame(outgoing)?,
                (None, Some(&stream)) => self.send_stream(stream)?,
                (None, None) => return Ok(()),
            };
            if !had_room {
                self.counters.stalls += 1;
                return Ok(());
            }
            self.moved = true;
        }
    }

    fn send_frame(&mut self, outgoing: Outgoing) -> Result<bool> {
        let had_room = match outgoing {
            Outgoing::Control(frame, span) => {
                let bytes = span.map(Span::encode);
                let bytes = bytes.as_ref().map_or(&[][..], |bytes| bytes);
                // SAFETY: a transport gives `fill` room for `len` bytes.
                let fill = |to: *mut u8| unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
                let payload = Payload::Filled { len: bytes.len(), fill: &fill };
                self.router.send(self.route, &frame.encode(), payload, Urgency::Now)? != Sent::NoRoom
            }
            Outgoing::Synchronous { send, envelope } => {
                let (frame, len) = (Frame::Synchronous { envelope, send }, self.ops[send].len);
                let suits_cell = len > tuning::SHARED_FRAME && caches::here().fills_one_cell;
                suits_cell && self.send_on_cell(frame, send, 0, len, Traffic::TwoWay)
                    || self.send_part(frame, send, 0, len)? != Sent::NoRoom
            }
            Outgoing::Eager { send, offset, traffic } => {
                let (envelope, len) = (self.ops[send].envelope, self.ops[send].len);
                let frame = if offset == 0 { Frame::Eager { envelope, len: len as u32 } } else { Frame::More };
                let Some(sent) = self.send_bytes(frame, send, offset, len - offset, traffic)? else { return Ok(false) };
                if offset + sent < len {
                    self.peer.frames[0] = Outgoing::Eager { send, offset: offset + sent, traffic };
                    return Ok(true);
                }
                true
            }
        };
        if had_room {
            self.peer.frames.pop_front();
        }
        Ok(had_room)
    }

    fn send_stream(&mut self, stream @ Stream { send, recv, wanted, offset, is_in_place }: Stream) -> Result<bool> {
        let traffic = if self.ops.count() > 1 { Traffic::TwoWay } else { Traffic::OneWay };
        if matches!(self.route, Route::Shared(_)) && self.router.sm.as_ref().is_some_and(Sm::should_receive_first) {
            return Ok(false);
        }
        let rest = wanted.len - offset;
        let is_in_place = is_in_place || matches!(wanted.place, Place::Host(_)) && self.router.is_far(self.route);
        let mut sent = if is_in_place { self.write_in_place(stream) } else { None };
        if sent.is_none() {
            sent = self.send_bytes(Frame::Data { recv, offset: offset as u64 }, send, offset, rest, traffic)?;
        }
        if sent.is_none() && !self.router.is_attentive(self.route) {
            // The receiver has gone back to computing.
            sent = self.write_in_place(stream);
        }
        match sent {
            Some(len) if len == rest => drop(self.peer.streams.pop_front()),
            Some(len) => self.peer.streams[0].offset += len,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Finishes a stream without its receiver's help.
    fn write_in_place(&mut self, Stream { send, recv, wanted, offset, .. }: Stream) -> Option<usize> {
        let (local, len) = (self.ops[send].buffer.contiguous()?.wrapping_add(offset), wanted.len - offset);
        // SAFETY: the receiver asked for these bytes of the message, at that place.
        let is_written = unsafe {
            match (wanted.place, self.route) {
                (Place::Private(remote), _) => {
                    self.router.memory_of(self.to)?.write(remote + offset as u64, local, len)
                }
                (Place::Host(at), Route::Shared(to)) => {
                    let at = HostAddress { within: at.within + offset, ..at };
                    self.router.sm.as_mut()?.write(to, at, local, len, self.ops[send].len)
                }
                _ => return None,
            }
        };
        if !is_written {
            self.peer.streams[0].wanted.place = Place::OutOfReach;
            return None;
        }
        self.counters.direct_bytes += len as u64;
        self.ops.settle(send, len);
        self.peer.frames.push_back(Outgoing::Control(Frame::PutDone { recv, len: len as u64 }, None));
        Some(len)
    }

    /// Sends a frame's worth of `most` bytes and accounts for them; `None` if there is no room.
    fn send_bytes(
        &mut self,
        frame: Frame,
        send: OpId,
        offset: usize,
        most: usize,
        traffic: Traffic,
    ) -> Result<Option<usize>> {
        let mut len = most.min(self.router.max_payload(self.route));
        let message_len = self.ops[send].len;
        if let (Route::Shared(to), Some(sm)) = (self.route, &self.router.sm) {
            let is_contiguous = self.ops[send].buffer.contiguous().is_some();
            // What is packed for a far core's ring would be copied once more, to be streamed.
            let may_stream = is_contiguous && sm.is_far(to);
            if let Some(len) = tuning::cell_frame(message_len, traffic, may_stream).map(|on_cell| len.min(on_cell))
                && self.send_on_cell(frame, send, offset, len, traffic)
            {
                self.ops.settle(send, len);
                return Ok(Some(len));
            }
            len = len.min(tuning::ring_frame(message_len, is_contiguous));
        }
        match self.send_part(frame, send, offset, len)? {
            Sent::NoRoom => return Ok(None),
            Sent::Held => self.peer.held.push((send, len)),
            Sent::Done => self.ops.settle(send, len),
        }
        if let (Route::Shared(to), Some(sm)) = (self.route, &mut self.router.sm)
            && len == most
            && self.peer.streams.len() <= 1
        {
            sm.prepare(to, message_len);
        }
        Ok(Some(len))
    }

    fn send_on_cell(&mut self, frame: Frame, send: OpId, offset: usize, len: usize, traffic: Traffic) -> bool {
        let (Route::Shared(to), Some(sm)) = (self.route, &mut self.router.sm) else { return false };
        // The copies of the frames in between overlap anyway.
        let is_at_an_end = offset == 0 || offset + len == self.ops[send].len;
        let announce = if traffic == Traffic::OneWay && is_at_an_end { Announce::Early } else { Announce::WhenWhole };
        with_payload(&self.ops[send].buffer, offset, len, |payload| {
            sm.send_on_cell(to, &frame.encode(), payload, announce)
        })
    }

    fn send_part(&mut self, frame: Frame, send: OpId, offset: usize, len: usize) -> Result<Sent> {
        with_payload(&self.ops[send].buffer, offset, len, |payload| {
            self.router.send(self.route, &frame.encode(), payload, self.urgency)
        })
    }
}

/// Runs `send` on a part of a buffer, as a transport wants it.
#[inline(always)]
fn with_payload<T>(buffer: &Buffer, offset: usize, len: usize, send: impl FnOnce(Payload<'_>) -> T) -> T {
    match buffer.contiguous() {
        Some(start) => send(Payload::InPlace { start: start.wrapping_add(offset), len }),
        // SAFETY: a transport gives `fill` room for `len` bytes.
        None => send(Payload::Filled { len, fill: &|to| unsafe { buffer.pack(offset, to, len) } }),
    }
}

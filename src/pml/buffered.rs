//! Buffered sends.

use super::channel::Channel;
use super::transfer::Transfer;
use crate::btl::Hint;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::progress::until;
use crate::{bail, ensure};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

/// The buffer that a program has attached.
#[derive(Clone, Copy)]
pub enum Space {
    Given { address: usize, size: usize },
    Automatic,
}

/// The place for a buffer that the process, each communicator and each session has.
#[derive(Default)]
pub struct Attachment(RefCell<Option<Rc<Attached>>>);

/// The attached buffer sets the limit, and the copies live on the heap, so that no fragmentation ever refuses a send.
struct Attached {
    space: Space,
    in_flight: RefCell<VecDeque<InFlight>>,
    used: Cell<usize>,
    sent: Cell<u64>,
}

struct InFlight {
    transfer: Transfer,
    len: usize,
    /// How many were sent before it.
    number: u64,
}

impl Attachment {
    #[inline]
    pub fn is_attached(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub fn attach(&self, space: Space) -> Result<()> {
        ensure!(!self.is_attached(), Buffer, "a buffer is attached already");
        let attached = Attached { space, in_flight: RefCell::default(), used: Cell::new(0), sent: Cell::new(0) };
        self.0.replace(Some(Rc::new(attached)));
        Ok(())
    }

    /// Completes when all that has been sent up to this call has left.
    pub fn flush(&self) -> impl Future<Output = ()> + use<> {
        let pending = self.0.borrow().clone().map(|attached| (attached.sent.get(), attached));
        until(move || pending.as_ref().is_none_or(|(sent, attached)| attached.reap_oldest() >= *sent))
    }

    pub async fn detach(&self) -> Option<Space> {
        self.flush().await;
        self.0.take().map(|attached| attached.space)
    }

    pub fn send(&self, channel: &Channel, dest: u32, tag: i32, data: &Buffer) -> Result<()> {
        let len = data.len();
        let Some(attached) = self.0.borrow().clone() else {
            bail!(Buffer, "no buffer is attached for a message of {len} bytes")
        };
        attached.reap_oldest();
        if attached.room() < len {
            channel.pml.progress();
            attached.reap_all();
        }
        let room = attached.room();
        ensure!(len <= room, Buffer, "the message has {len} bytes, but the attached buffer has {room} free");
        if !channel.try_send(dest, tag, data) {
            let transfer = channel.start_send(dest, tag, data.to_scratch()?, Hint::Detached);
            channel.pml.watch();
            let number = attached.sent.replace(attached.sent.get() + 1);
            attached.used.set(attached.used.get() + len);
            attached.in_flight.borrow_mut().push_back(InFlight { transfer, len, number });
        }
        Ok(())
    }
}

impl Attached {
    fn room(&self) -> usize {
        match self.space {
            Space::Given { size, .. } => size.saturating_sub(self.used.get()),
            Space::Automatic => usize::MAX,
        }
    }

    /// Gives the number of the oldest message that is still in flight.
    fn reap_oldest(&self) -> u64 {
        let mut in_flight = self.in_flight.borrow_mut();
        while let Some(done) = in_flight.pop_front_if(|oldest| oldest.transfer.is_complete()) {
            self.used.set(self.used.get() - done.len);
        }
        in_flight.front().map_or(self.sent.get(), |oldest| oldest.number)
    }

    fn reap_all(&self) {
        let mut in_flight = self.in_flight.borrow_mut();
        in_flight.retain(|message| !message.transfer.is_complete());
        self.used.set(in_flight.iter().map(|message| message.len).sum());
    }
}

//! A queue of futures that go one at a time, each woken by the one before it.

use crate::pml::Pml;
use crate::progress::until_woken;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::task::Waker;

pub(super) struct Turns {
    pml: &'static Pml,
    next_ticket: Cell<u64>,
    serving: Cell<u64>,
    /// By ticket.
    waiting: RefCell<BTreeMap<u64, Waker>>,
}

/// Ends when it is dropped.
pub(super) struct Turn<'a>(&'a Turns);

impl Turns {
    pub fn new(pml: &'static Pml) -> Turns {
        Turns { pml, next_ticket: Cell::new(0), serving: Cell::new(0), waiting: RefCell::default() }
    }

    pub async fn take(&self) -> Turn<'_> {
        let ticket = self.next_ticket.replace(self.next_ticket.get() + 1);
        until_woken(|waker| {
            let is_served = self.serving.get() == ticket;
            if !is_served {
                self.waiting.borrow_mut().insert(ticket, waker.clone());
            }
            is_served
        })
        .await;
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let Turns { pml, serving, waiting, .. } = self.0;
        serving.update(|ticket| ticket + 1);
        if let Some(next) = waiting.borrow_mut().remove(&serving.get()) {
            next.wake();
            pml.progress.wake_threads();
        }
    }
}

//! Lets futures go one at a time, in the order in which they ask. Each is woken by the one before it.

use super::Progress;
use super::task::until_woken;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::task::Waker;

pub struct Turns {
    progress: &'static Progress,
    given: Cell<u64>,
    ended: Cell<u64>,
    /// One for each future that waits.
    wakers: RefCell<VecDeque<Waker>>,
}

/// It ends when dropped.
pub struct Turn<'a>(&'a Turns);

impl Turns {
    pub fn new(progress: &'static Progress) -> Turns {
        Turns { progress, given: Cell::new(0), ended: Cell::new(0), wakers: RefCell::default() }
    }

    #[inline]
    pub async fn take(&self) -> Turn<'_> {
        let (turn, mut is_queued) = (self.given.replace(self.given.get() + 1), false);
        until_woken(|waker| {
            if self.ended.get() != turn && !std::mem::replace(&mut is_queued, true) {
                self.wakers.borrow_mut().push_back(waker.clone());
            }
            self.ended.get() == turn
        })
        .await;
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        let Turn(turns) = self;
        turns.ended.update(|ended| ended + 1);
        if let Some(next) = turns.wakers.borrow_mut().pop_front() {
            next.wake();
            turns.progress.wake_threads();
        }
    }
}

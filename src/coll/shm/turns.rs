//! Lets the calls on a communicator into its segment one at a time, in the order in which they ask.

use crate::progress::until_woken;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::task::Waker;

#[derive(Default)]
pub struct Turns {
    given: Cell<u64>,
    ended: Cell<u64>,
    /// One for each call that waits.
    wakers: RefCell<VecDeque<Waker>>,
}

/// It ends when dropped.
pub struct Turn<'a>(&'a Turns);

impl Turns {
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
        self.0.ended.update(|ended| ended + 1);
        self.0.wakers.borrow_mut().pop_front().into_iter().for_each(Waker::wake);
    }
}

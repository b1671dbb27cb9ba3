//! A thread that makes progress while the program computes, for as long as something needs it.

use super::policy::{FIRST_SLEEP, LONGEST_SLEEP};
use super::{Messages, Progress};
use crate::error::Result;
use crate::sys::doorbell::Doorbell;
use crate::sys::lock::{self, Guarded};
use crate::sys::thread::spawn_quiet;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// How soon the thread looks again after it found the program inside the library, making progress itself.
const STAND_BACK: Duration = Duration::from_millis(1);

/// The thread runs while any of these exists.
#[derive(Clone)]
pub struct HelperThread {
    _thread: Rc<Thread>,
}

pub(super) struct Thread {
    doorbell: &'static Doorbell,
    stop: Arc<AtomicBool>,
}

impl Progress {
    /// Ends the bias of the library lock, for good.
    pub fn start_helper(&'static self, messages: &'static impl Messages) -> Result<HelperThread> {
        if let Some(thread) = self.helper.borrow().upgrade() {
            return Ok(HelperThread { _thread: thread });
        }
        lock::share();
        let thread = Rc::new(Thread { doorbell: self.local_ranks.doorbell, stop: Arc::default() });
        let (progress, messages) = (Guarded::new(self), Guarded::new(messages));
        let (doorbell, stop) = (thread.doorbell, thread.stop.clone());
        spawn_quiet("starling-serve", move || {
            let mut limit = FIRST_SLEEP;
            while !stop.load(Relaxed) {
                let Some(inside) = lock::try_enter() else {
                    std::thread::sleep(STAND_BACK);
                    continue;
                };
                let armed = doorbell.arm();
                if stop.load(Relaxed) || progress.get(&inside).step(*messages.get(&inside)) {
                    limit = FIRST_SLEEP;
                    continue;
                }
                messages.get(&inside).arm();
                drop(inside);
                doorbell.sleep(armed, limit);
                limit = (2 * limit).min(LONGEST_SLEEP);
            }
        })?;
        self.helper.replace(Rc::downgrade(&thread));
        Ok(HelperThread { _thread: thread })
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        self.doorbell.ring();
    }
}

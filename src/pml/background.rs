//! Progress while the program computes, for as long as something needs it.

use super::Pml;
use crate::error::Result;
use crate::sys::lock::{self, Guarded};
use crate::sys::thread::spawn_quiet;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// How soon the thread looks again after it found the program inside the library, making progress itself.
const STAND_BACK: Duration = Duration::from_millis(1);
const SHORTEST_NAP: Duration = Duration::from_micros(250);
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// The background thread runs while any of these exists.
#[derive(Clone)]
pub struct BackgroundProgress {
    _thread: Rc<Thread>,
}

pub(super) struct Thread {
    pml: &'static Pml,
    stop: Arc<AtomicBool>,
}

impl Pml {
    /// Ends the bias of the library lock, for good.
    pub fn serve_in_background(&'static self) -> Result<BackgroundProgress> {
        if let Some(thread) = self.background.borrow().upgrade() {
            return Ok(BackgroundProgress { _thread: thread });
        }
        lock::share();
        let thread = Rc::new(Thread { pml: self, stop: Arc::default() });
        // SAFETY: the thread uses it only after `try_enter`.
        let pml = unsafe { Guarded::new(self) };
        let (doorbell, stop) = (self.doorbell, thread.stop.clone());
        spawn_quiet("starling-serve", move || {
            let mut nap = SHORTEST_NAP;
            while !stop.load(Relaxed) {
                let Some(inside) = lock::try_enter() else {
                    std::thread::sleep(STAND_BACK);
                    continue;
                };
                let armed = doorbell.arm();
                if stop.load(Relaxed) || pml.progress() {
                    nap = SHORTEST_NAP;
                    continue;
                }
                pml.prepare_to_sleep();
                drop(inside);
                doorbell.sleep(armed, nap);
                nap = (2 * nap).min(LONGEST_NAP);
            }
        })?;
        self.background.replace(Rc::downgrade(&thread));
        Ok(BackgroundProgress { _thread: thread })
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        self.pml.doorbell.ring();
    }
}

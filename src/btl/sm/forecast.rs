//! Which tray a lane's next payload will come on, so that its lines can travel beside the frame that announces it.
//!
//! Between two ranks, one tray goes back and forth, or two change hands. Either way the next is the last but one.

use super::trays::Tray;
use crate::sys::{caches, prefetch};

#[derive(Clone, Copy)]
struct Lines {
    start: *const u8,
    len: usize,
}

impl Default for Lines {
    fn default() -> Lines {
        Lines { start: std::ptr::null(), len: 0 }
    }
}

#[derive(Default)]
pub struct Forecast {
    latest: Lines,
    /// The payload before that. It has no length unless it is worth watching.
    next: Lines,
}

impl Forecast {
    /// Trays that wander among more ranks are not watched, as that would take their lines from whoever fills them.
    #[inline(always)]
    pub fn learn(&mut self, tray: &Tray, len: usize) {
        let came = Lines { start: tray.start(), len };
        let was_right = came.start == self.next.start;
        self.next = std::mem::replace(&mut self.latest, came);
        if !was_right || self.next.len > caches::here().most_anticipated_on_tray {
            self.next.len = 0;
        }
    }

    #[inline(always)]
    pub fn fetch(&self) {
        prefetch::run(self.next.start, self.next.len);
    }
}

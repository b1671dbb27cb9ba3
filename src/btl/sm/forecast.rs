//! Which cell a queue's next payload will come on, so that its lines can travel beside the frame that announces it.
//!
//! Between two ranks, one cell goes back and forth, or two change hands. Either way the next is the last but one.

use crate::sys::prefetch;

/// After this many polls, a queue's sender is taken to have turned to something else.
const LIFETIME: u32 = 256;

#[derive(Clone, Copy, Default)]
struct Lines {
    start: *const u8,
    len: usize,
}

#[derive(Default)]
pub struct Forecast {
    latest: Lines,
    /// The payload before that. It has no length unless it is worth watching.
    next: Lines,
    polls_left: u32,
}

impl Forecast {
    /// Cells that wander among more ranks are not watched, as that would take their lines from whoever fills them.
    #[inline(always)]
    pub fn learn(&mut self, start: *const u8, len: usize, most_watched: usize) {
        let was_right = start == self.next.start;
        self.next = std::mem::replace(&mut self.latest, Lines { start, len });
        if !was_right || self.next.len > most_watched {
            self.next.len = 0;
        }
        self.polls_left = LIFETIME;
    }

    #[inline(always)]
    pub fn fetch(&self) {
        prefetch::run(self.next.start, self.next.len);
    }

    /// Like [`fetch`](Self::fetch), for a rank that has no reason to expect this queue's frame sooner than another's.
    #[inline(always)]
    pub fn fetch_while_fresh(&mut self) {
        if self.next.len > 0 && self.polls_left > 0 {
            self.polls_left -= 1;
            self.fetch();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watched_after(cells: &[usize], len: usize) -> Option<usize> {
        let mut forecast = Forecast::default();
        cells.iter().for_each(|&cell| forecast.learn(std::ptr::without_provenance(cell), len, 512));
        (forecast.next.len == len).then_some(forecast.next.start.addr())
    }

    #[test]
    fn a_cell_is_watched_only_for_short_payloads_that_keep_coming_on_it() {
        assert_eq!(watched_after(&[1, 1, 1], 512), Some(1));
        assert_eq!(watched_after(&[1, 2, 1], 512), Some(2));
        assert_eq!(watched_after(&[1, 2, 3, 1, 2, 3], 512), None);
        assert_eq!(watched_after(&[1, 1, 1], 513), None);
    }
}

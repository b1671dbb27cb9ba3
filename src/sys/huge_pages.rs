//! Has the kernel move a long buffer to huge pages, once messages keep using it.
//!
//! Its addresses and contents stay the same. Every pass over it is then faster, most of all where its small pages lay
//! scattered, or under a hypervisor.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

const HUGE_PAGE: usize = 2 << 20;
/// The processor can keep the translations for a shorter buffer.
const LEAST: usize = 8 << 20;
/// The move costs about what it saves in this many uses. It is asked for again at each power of this, as it may have
/// failed, or the addresses may be those of new memory.
const USES: u32 = 8;
const MOST_REMEMBERED: usize = 1024;
/// Linux 6.1 and later know it. Not every C library names it.
const MADV_COLLAPSE: i32 = 25;

pub struct HugePages {
    is_wanted: bool,
    /// By the huge pages that lie wholly inside a buffer.
    uses: HashMap<Range<usize>, u32>,
}

impl HugePages {
    pub fn new(is_wanted: bool) -> HugePages {
        HugePages { is_wanted, uses: HashMap::new() }
    }

    #[inline]
    pub fn note_use(&mut self, start: *mut u8, len: usize) {
        if len >= LEAST
            && let Some(pages) = self.count(start.addr(), len)
            && policy() == Policy::OnRequest
        {
            // SAFETY: it changes neither the contents of memory nor who may use it. If it fails, the pages stay small.
            unsafe { libc::madvise(start.with_addr(pages.start).cast(), pages.len(), MADV_COLLAPSE) };
        }
    }

    /// Whether a buffer can be expected to be on huge pages by now.
    #[inline]
    pub fn hold(&self, start: *mut u8, len: usize) -> bool {
        len >= LEAST && self.hold_under(policy(), start.addr(), len)
    }

    fn hold_under(&self, policy: Policy, start: usize, len: usize) -> bool {
        let is_much_used = || self.uses.get(&pages_in(start, len)).is_some_and(|&uses| uses >= USES);
        policy == Policy::Always || policy == Policy::OnRequest && self.is_wanted && is_much_used()
    }

    /// The pages to move, if it is time.
    fn count(&mut self, start: usize, len: usize) -> Option<Range<usize>> {
        if self.uses.len() == MOST_REMEMBERED {
            self.uses.clear();
        }
        let pages = pages_in(start, len);
        let uses = self.uses.entry(pages.clone()).or_default();
        *uses = uses.saturating_add(1);
        (self.is_wanted && *uses >= USES && USES.pow(uses.ilog(USES)) == *uses).then_some(pages)
    }
}

fn pages_in(start: usize, len: usize) -> Range<usize> {
    start.next_multiple_of(HUGE_PAGE)..(start + len) / HUGE_PAGE * HUGE_PAGE
}

/// When the host gives huge pages. The kernel would move a buffer under any policy, but has no need to under the first,
/// and no leave under the last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Always,
    OnRequest,
    Never,
}

fn policy() -> Policy {
    static POLICY: LazyLock<Policy> =
        LazyLock::new(|| match std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled") {
            Ok(choices) if choices.contains("[always]") => Policy::Always,
            Ok(choices) if choices.contains("[madvise]") => Policy::OnRequest,
            _ => Policy::Never,
        });
    *POLICY
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moves(is_wanted: bool, start: impl Fn(usize) -> usize) -> Vec<(usize, Range<usize>)> {
        let mut pages = HugePages::new(is_wanted);
        let moves = (1..=3000).filter_map(|turn| Some((turn, pages.count(start(turn), LEAST)?))).collect();
        assert!(pages.uses.len() <= MOST_REMEMBERED);
        moves
    }

    #[test]
    fn only_pages_inside_a_buffer_move_and_ever_more_rarely() {
        assert_eq!(moves(true, |_| HUGE_PAGE + 16), [8, 64, 512].map(|turn| (turn, 2 * HUGE_PAGE..5 * HUGE_PAGE)));
    }

    #[test]
    fn a_buffer_counts_as_on_them_once_it_has_moved_or_if_the_host_always_gives_them() {
        let held = |is_wanted, uses| {
            let mut pages = HugePages::new(is_wanted);
            for _ in 0..uses {
                pages.count(0, LEAST);
            }
            [Policy::Always, Policy::OnRequest, Policy::Never].map(|policy| pages.hold_under(policy, 0, LEAST))
        };
        assert_eq!(held(true, USES), [true, true, false]);
        assert_eq!([held(true, USES - 1), held(false, USES)], [[true, false, false]; 2]);
    }

    #[test]
    fn nothing_moves_for_a_single_use_or_against_the_setting() {
        assert_eq!(moves(true, |turn| turn * LEAST), []);
        assert_eq!(moves(false, |_| HUGE_PAGE), []);
    }
}

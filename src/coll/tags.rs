//! The tags of a collective's messages. From the low bits up: its [`Level`], its [`Series`], and the number of its call.

use std::ops::RangeInclusive;

/// Each level has its own tag, as the levels number their ranks differently.
#[derive(Clone, Copy)]
pub enum Level {
    Group,
    Host,
    Leaders,
    BetweenGroups,
}

/// Calls are counted apart for each mode, so that any number of quick calls can pass a request that lives long.
#[derive(Clone, Copy)]
pub enum Series {
    Blocking,
    /// One collective, which starts when it is given its number.
    Nonblocking,
    Persistent,
    /// The library's own work, of any number of collectives.
    Internal,
}

/// The tags of a series repeat after this many calls.
pub const PERIOD: u64 = 1 << 27;

impl Series {
    /// That of [`Level::Group`].
    #[inline]
    pub(super) fn tag(self, call: u64) -> i32 {
        (((call % PERIOD) << 2 | self as u64) << 2) as i32
    }
}

#[inline]
pub fn is_blocking(tag: i32) -> bool {
    tag >> 2 & 3 == Series::Blocking as i32
}

/// Whether it is that of a nonblocking collective as a whole, which all ranks start in one order with the blocking ones.
#[inline]
pub fn is_whole_nonblocking(tag: i32) -> bool {
    tag & 15 == Series::Nonblocking.tag(0)
}

/// The number of the call in its series.
#[inline]
pub fn call_of(tag: i32) -> u32 {
    tag.cast_unsigned() >> 4
}

/// Those of all levels of one call.
pub fn of_call(tag: i32) -> RangeInclusive<i32> {
    tag & !3..=tag | 3
}

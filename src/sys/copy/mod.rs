//! Copies, each for its own length and kind of memory.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod kernel;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use super::processor::LINE;
use super::processor::{PROCESSOR, RepMovsb};
use super::trace;
use kernel::Kernel;
use std::ptr::copy_nonoverlapping;

/// The longest copy that takes no call.
pub const SHORT: usize = 32;
/// `rep movsb` takes a while to start.
const LEAST_REP_MOVSB: usize = 2 << 10;

/// Where a copy leaves its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    Cached,
    /// In memory, past the caches. They are in order with later stores, as cached ones are.
    NonTemporal,
}

impl Stores {
    /// Puts the stores so far before any later ones.
    #[inline(always)]
    fn finish(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Stores::NonTemporal {
            // SAFETY: every x86-64 processor has it.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

/// Copies up to [`SHORT`] bytes with two overlapping moves and no call.
///
/// # Safety
/// As for [`copy_nonoverlapping`], except that the pointers may be null when `len` is 0.
#[inline(always)]
pub unsafe fn short(from: *const u8, to: *mut u8, len: usize) {
    #[inline(always)]
    unsafe fn both_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: N <= len, so both moves are inside the ranges.
        unsafe {
            copy_nonoverlapping(from, to, N);
            copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
        }
    }
    trace::copy(from, to, len);
    // SAFETY: each arm has N <= len <= 2 N.
    unsafe {
        match len {
            8..=16 => both_ends::<8>(from, to, len),
            17.. => both_ends::<16>(from, to, len),
            4.. => both_ends::<4>(from, to, len),
            2.. => both_ends::<2>(from, to, len),
            1 => copy_nonoverlapping(from, to, 1),
            0 => {}
        }
    }
}

/// Copies to or from memory that another core shares.
///
/// # Safety
/// As for [`short`].
#[inline(always)]
pub unsafe fn bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on from the caller.
    unsafe { storing(from, to, len, || Stores::Cached) }
}

/// Like [`bytes`], with a choice of stores for all but a short copy.
///
/// # Safety
/// As for [`short`].
#[inline(always)]
pub unsafe fn storing(from: *const u8, to: *mut u8, len: usize, stores: impl FnOnce() -> Stores) {
    // SAFETY: passed on from the caller.
    unsafe { if len <= SHORT { short(from, to, len) } else { long(from, to, len, stores()) } }
}

/// # Safety
/// As for [`copy_nonoverlapping`].
#[inline(never)]
pub unsafe fn long(from: *const u8, to: *mut u8, len: usize, stores: Stores) {
    trace::copy(from, to, len);
    // SAFETY: passed on from the caller.
    unsafe { Kernel::best().copy(from, to, len, stores) };
    stores.finish();
}

/// Whether `rep movsb` would crawl, as it does on some processors for many pairs of buffers from `malloc`.
#[inline(always)]
pub fn is_slowly_aliased(from: usize, to: usize, len: usize) -> bool {
    len >= LEAST_REP_MOVSB
        && (1..32).contains(&(to.wrapping_sub(from) % 4096))
        && PROCESSOR.rep_movsb == RepMovsb::SlowIfAliased
}

/// Copies within this process's own memory.
///
/// # Safety
/// As for [`std::ptr::copy`], except that the pointers may be null when `len` is 0.
#[inline(always)]
pub unsafe fn local(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on from the caller; the kernel gets ranges that are apart.
    unsafe {
        if is_slowly_aliased(from.addr(), to.addr(), len) && from.addr().abs_diff(to.addr()) >= len {
            long(from, to, len, Stores::Cached)
        } else if len != 0 {
            trace::copy(from, to, len);
            std::ptr::copy(from, to, len)
        }
    }
}

/// Like [`long`], but it may fill up the last line. A line that non-temporal stores fill only in part has to be fetched after all.
///
/// # Safety
/// As for [`long`], and `to` must start a line and have room for whole ones.
#[inline(never)]
pub unsafe fn to_lines(from: *const u8, to: *mut u8, len: usize, stores: Stores) {
    trace::copy(from, to, len);
    // SAFETY: passed on from the caller.
    unsafe { Kernel::best().copy_to_lines(from, to, len, stores) };
    stores.finish();
}

/// Whether a long copy with cached stores has to fetch the lines that it overwrites. If not, nothing beats those.
#[inline]
pub fn fetches_destination() -> bool {
    PROCESSOR.rep_movsb != RepMovsb::SkipsFetch
}

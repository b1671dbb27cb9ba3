//! Copy kernels.

use std::ptr::copy_nonoverlapping;

/// The most that [`short`] copies.
pub const SHORT: usize = 32;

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
    unsafe { if len <= SHORT { short(from, to, len) } else { copy_nonoverlapping(from, to, len) } }
}

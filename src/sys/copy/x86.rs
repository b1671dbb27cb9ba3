//! The kernels of x86-64.

use super::{LINE, Stores};
use crate::sys::prefetch::{self, AHEAD};
use std::arch::x86_64::*;

/// The bytes that a loop copies in one turn. With fewer, its speed depends on where the linker happens to put it.
const TURN: usize = 4 * LINE;
/// The processor fetches only so far ahead in one run, too little for a far core's lines. So two runs go at once.
const LEAST_IN_HALVES: usize = 16 << 10;

pub unsafe fn rep_movsb(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: it copies `len` bytes upwards, as the calling convention leaves the direction flag clear.
    unsafe {
        std::arch::asm!("rep movsb", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _,
            options(nostack, preserves_flags));
    }
}

macro_rules! kernel {
    ($name:ident, $feature:literal, $width:literal, $load:ident, $store:ident, $stream:ident) => {
        /// Unaligned moves at both ends, and aligned stores between them.
        #[target_feature(enable = $feature)]
        pub unsafe fn $name(from: *const u8, to: *mut u8, len: usize, stores: Stores, fetches_ahead: bool) {
            let (first, last) = (to.align_offset($width), len - $width);
            // SAFETY: the caller gives at least one vector, and no move starts past `last`.
            unsafe {
                let load = |at: usize| $load(from.add(at).cast());
                if first != 0 {
                    $store(to.cast(), load(0));
                }
                let mut at = first;
                let copy = |at: usize| match stores {
                    Stores::Cached => $store(to.add(at).cast(), load(at)),
                    Stores::NonTemporal => $stream(to.add(at).cast(), load(at)),
                };
                // Keeps the compiler from turning a loop back into a call of the C library.
                let hide = || std::arch::asm!("", options(nostack, preserves_flags));
                if fetches_ahead && stores == Stores::Cached && len > AHEAD {
                    let fetches_destination = prefetch::is_needed();
                    let fetch = |at: usize| {
                        prefetch::for_reading(from.add(at));
                        if fetches_destination {
                            prefetch::for_writing(to.add(at));
                        }
                    };
                    (0..AHEAD / LINE).for_each(|line| fetch(line * LINE));
                    while at + AHEAD + TURN <= len {
                        for line in 0..TURN / LINE {
                            fetch(at + AHEAD + line * LINE);
                            (0..LINE / $width).for_each(|vector| copy(at + line * LINE + vector * $width));
                        }
                        at += TURN;
                    }
                } else if !fetches_ahead && len >= LEAST_IN_HALVES {
                    // A turn short, so that the two seldom fall into the same sets of a cache.
                    let half = ((len - at) / (2 * TURN) - 1) * TURN;
                    for at in (at..at + half).step_by(TURN) {
                        (0..TURN / $width).for_each(|vector| copy(at + vector * $width));
                        (0..TURN / $width).for_each(|vector| copy(at + half + vector * $width));
                        hide();
                    }
                    at += 2 * half;
                }
                while at + TURN <= len {
                    (0..TURN / $width).for_each(|vector| copy(at + vector * $width));
                    at += TURN;
                    hide();
                }
                while at <= last {
                    copy(at);
                    at += $width;
                    hide();
                }
                if at != len {
                    $store(to.add(last).cast(), load(last));
                }
            }
        }
    };
}

kernel!(avx2, "avx2", 32, _mm256_loadu_si256, _mm256_storeu_si256, _mm256_stream_si256);
kernel!(avx512, "avx512f", 64, _mm512_loadu_si512, _mm512_storeu_si512, _mm512_stream_si512);

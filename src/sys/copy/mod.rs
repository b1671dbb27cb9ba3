//! Copy kernels.

use super::caches;
use super::tuning::Strings;
pub use super::tuning::{LINE, SHORT};
use std::ptr::copy_nonoverlapping;
use std::sync::LazyLock;

/// String instructions take a while to start.
const LEAST_STRING: usize = 2 << 10;

/// Where a copy leaves its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    Cached,
    /// In memory, past the caches. They are in order with later stores, as cached ones are.
    Streamed,
}

impl Stores {
    #[inline]
    pub fn for_message(len: usize) -> Stores {
        if len >= caches::here().least_streamed { Stores::Streamed } else { Stores::Cached }
    }

    /// Puts the stores so far before any later ones.
    #[inline(always)]
    fn finish(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Stores::Streamed {
            // SAFETY: every x86-64 processor has it.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

/// The C library chooses its instructions for memory that no other core holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kernel {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2 {
        fetches_ahead: bool,
    },
    #[cfg(target_arch = "x86_64")]
    Avx512,
    /// AVX-512, and string instructions for long copies.
    #[cfg(target_arch = "x86_64")]
    Strings,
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
    // SAFETY: passed on from the caller.
    unsafe { Kernel::best().copy(from, to, len, stores) };
    stores.finish();
}

/// Whether string instructions would crawl, as they do for many pairs of buffers from `malloc` if easily tripped.
#[inline(always)]
pub fn trips_strings(from: usize, to: usize, len: usize) -> bool {
    len >= LEAST_STRING
        && (1..32).contains(&(to.wrapping_sub(from) % 4096))
        && caches::here().strings == Strings::EasilyTripped
}

/// Copies within this process's own memory.
///
/// # Safety
/// As for [`std::ptr::copy`], except that the pointers may be null when `len` is 0.
#[inline(always)]
pub unsafe fn local(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on from the caller; the kernel gets ranges that are apart.
    unsafe {
        let stores = if len > LEAST_STRING { Stores::for_message(len) } else { Stores::Cached };
        if (stores == Stores::Streamed || trips_strings(from.addr(), to.addr(), len))
            && from.addr().abs_diff(to.addr()) >= len
        {
            long(from, to, len, stores)
        } else if len != 0 {
            std::ptr::copy(from, to, len)
        }
    }
}

/// Like [`long`], but it may fill up the last line. A line that is streamed only in part has to be fetched after all.
///
/// # Safety
/// As for [`long`], and `to` must start a line and have room for whole ones.
#[inline(never)]
pub unsafe fn to_lines(from: *const u8, to: *mut u8, len: usize, stores: Stores) {
    // SAFETY: passed on from the caller.
    unsafe { Kernel::best().copy_to_lines(from, to, len, stores) };
    stores.finish();
}

/// Like [`long`], to lines that this core was the last to use.
///
/// # Safety
/// As for [`long`].
#[inline(never)]
pub unsafe fn to_own(from: *const u8, to: *mut u8, len: usize) {
    // On the first meshes, strings overwrite such lines faster than vectors do.
    #[cfg(target_arch = "x86_64")]
    if len >= LEAST_STRING && caches::here().is_mesh && matches!(Kernel::best(), Kernel::Avx2 { .. }) {
        // SAFETY: passed on from the caller.
        return unsafe { x86::string(from, to, len) };
    }
    // SAFETY: passed on from the caller.
    unsafe { Kernel::best().copy(from, to, len, Stores::Cached) }
}

/// Whether a copy has to fetch the lines that it overwrites.
#[inline]
pub fn fetches_destination(len: usize, stores: Stores) -> bool {
    #[cfg(target_arch = "x86_64")]
    if Kernel::best() == Kernel::Strings && len >= LEAST_STRING {
        return false;
    }
    stores == Stores::Cached
}

impl Kernel {
    #[inline]
    fn best() -> Kernel {
        static BEST: LazyLock<Kernel> = LazyLock::new(Kernel::detect);
        *BEST
    }

    fn detect() -> Kernel {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512f") && caches::here().strings == Strings::Unfetching {
            return Kernel::Strings;
        } else if is_x86_feature_detected!("avx512vbmi2") && caches::here().is_mesh {
            // Processors with only the earlier parts of AVX-512 slow their clock for it.
            return Kernel::Avx512;
        } else if is_x86_feature_detected!("avx2") {
            // Zen 3 and 4 do best with their own prefetching, and Zen 4 with half its width.
            return Kernel::Avx2 { fetches_ahead: caches::here().is_mesh };
        }
        Kernel::Portable
    }

    /// # Safety
    /// As for [`copy`](Self::copy) and [`to_lines`].
    #[inline(always)]
    unsafe fn copy_to_lines(self, from: *const u8, to: *mut u8, len: usize, stores: Stores) {
        let rest = if stores == Stores::Streamed { len % LINE } else { 0 };
        let whole = len - rest;
        // SAFETY: passed on from the caller; the rest is less than a line.
        unsafe {
            if rest != 0 {
                let mut last = [0; LINE];
                copy_nonoverlapping(from.add(whole), last.as_mut_ptr(), rest);
                self.copy(last.as_ptr(), to.add(whole), LINE, stores);
            }
            self.copy(from, to, whole, stores);
        }
    }

    /// # Safety
    /// As for [`copy_nonoverlapping`], and the processor must have the kernel's instructions.
    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8, len: usize, stores: Stores) {
        // SAFETY: passed on from the caller; the vector kernels get at least a line.
        unsafe {
            match self {
                #[cfg(target_arch = "x86_64")]
                Kernel::Strings if len >= LEAST_STRING && stores == Stores::Cached => x86::string(from, to, len),
                #[cfg(target_arch = "x86_64")]
                Kernel::Avx512 | Kernel::Strings if len >= LINE => x86::avx512(from, to, len, stores, true),
                #[cfg(target_arch = "x86_64")]
                Kernel::Avx2 { fetches_ahead } if len >= LINE => x86::avx2(from, to, len, stores, fetches_ahead),
                _ => copy_nonoverlapping(from, to, len),
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{LINE, Stores, caches};
    use crate::sys::prefetch::{self, AHEAD};
    use std::arch::x86_64::*;

    /// The bytes that a loop copies in one turn. With fewer, its speed depends on where the linker happens to put it.
    const TURN: usize = 4 * LINE;
    /// The processor fetches only so far ahead in one run, too little for a far core's lines. So two runs go at once.
    const LEAST_IN_HALVES: usize = 16 << 10;

    pub unsafe fn string(from: *const u8, to: *mut u8, len: usize) {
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
                        Stores::Streamed => $stream(to.add(at).cast(), load(at)),
                    };
                    // Keeps the compiler from turning a loop back into a call of the C library.
                    let hide = || std::arch::asm!("", options(nostack, preserves_flags));
                    if fetches_ahead && stores == Stores::Cached && len > AHEAD {
                        let is_mesh = caches::here().is_mesh;
                        let fetch = |at: usize| {
                            prefetch::for_reading(from.add(at));
                            if is_mesh {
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
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_with_slices(lengths: impl Iterator<Item = usize>, copy: impl Fn(*const u8, *mut u8, usize)) {
        let source: Vec<u8> = (0..50_000).map(|i| (i % 251) as u8 + 1).collect();
        for (len, skew) in lengths.flat_map(|len| [0, 1, 16, 31, 32, 48, 63].map(|skew| (len, skew))) {
            let (mut got, mut expected) = (vec![0; len + 2400], vec![0; len + 2400]);
            copy(source[3..].as_ptr(), got[skew..].as_mut_ptr(), len);
            expected[skew..][..len].copy_from_slice(&source[3..][..len]);
            assert_eq!(got, expected, "{len} bytes at {skew}");
        }
    }

    #[test]
    fn short_copies_touch_their_bytes_and_no_others() {
        // SAFETY: both arrays are longer than any copy.
        agrees_with_slices(0..=SHORT, |from, to, len| unsafe { short(from, to, len) });
    }

    fn every_way_of_this_processor() -> impl Iterator<Item = (Kernel, Stores)> {
        let mut kernels = vec![Kernel::Portable];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            kernels.extend([false, true].map(|fetches_ahead| Kernel::Avx2 { fetches_ahead }));
        }
        #[cfg(target_arch = "x86_64")]
        kernels.extend([Kernel::Avx512, Kernel::Strings].into_iter().filter(|_| is_x86_feature_detected!("avx512f")));
        kernels.into_iter().flat_map(|kernel| [(kernel, Stores::Cached), (kernel, Stores::Streamed)])
    }

    #[test]
    fn a_copy_to_lines_stays_within_its_last_line() {
        #[repr(align(64))]
        struct Lines([u8; 5 * LINE]);
        let source: Vec<u8> = (1..=250).collect();
        for (kernel, stores) in every_way_of_this_processor() {
            for len in 0..source.len() {
                let mut got = Lines([u8::MAX; 5 * LINE]);
                // SAFETY: there is room for the lines, and the processor has the kernel.
                unsafe { kernel.copy_to_lines(source.as_ptr(), got.0.as_mut_ptr(), len, stores) };
                assert_eq!(got.0[..len], source[..len]);
                assert!(got.0[len.next_multiple_of(LINE)..].iter().all(|&byte| byte == u8::MAX), "{len} bytes");
            }
        }
    }

    #[test]
    fn every_kernel_of_this_processor_agrees() {
        for (kernel, stores) in every_way_of_this_processor() {
            // SAFETY: both arrays are longer than any copy, and the processor has the kernel.
            agrees_with_slices(
                (0..400).chain(2040..2120).chain((16_380..17_500).step_by(37)),
                |from, to, len| unsafe { kernel.copy(from, to, len, stores) },
            );
        }
    }
}

//! Hints to the processor's caches.

use super::caches;
use super::tuning::LINE;

/// How many bytes ahead a loop over long arrays fetches.
pub const AHEAD: usize = 1024;

/// Starts to take a cache line away from other cores, so that a store to it need not wait. Unlike a store, it holds up
/// no later ones, and any address will do.
#[inline(always)]
pub fn for_writing<T>(address: *const T) {
    // SAFETY: a prefetch neither faults nor changes memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}

/// Starts to bring a cache line as far as the second level, which can wait for more lines at once than the first.
#[inline(always)]
pub fn for_reading<T>(address: *const T) {
    // SAFETY: a prefetch neither faults nor changes memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht1 [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}

/// The lines of `len` bytes, of which `start` begins the first.
#[inline(always)]
pub fn lines(start: *const u8, len: usize) -> impl Iterator<Item = *const u8> {
    (0..len.div_ceil(LINE)).map(move |line| start.wrapping_add(line * LINE))
}

/// [`for_reading`] each of those [`lines`].
#[inline(always)]
pub fn run(start: *const u8, len: usize) {
    lines(start, len).for_each(for_reading);
}

/// For a table whose entries are mostly used in order, upwards or downwards. Once it has outgrown a core's own caches,
/// the prefetcher of a mesh is late at the start of each page.
#[derive(Clone, Copy)]
pub struct Lookahead {
    is_needed: bool,
}

impl Lookahead {
    pub const NONE: Lookahead = Lookahead { is_needed: false };

    pub fn for_entries(count: usize) -> Lookahead {
        const LEAST_ENTRIES: usize = 8192;
        Lookahead { is_needed: count >= LEAST_ENTRIES && caches::here().is_mesh }
    }

    #[inline(always)]
    pub fn around<T>(self, table: &[T], index: usize) {
        if self.is_needed {
            std::hint::cold_path();
            let entry = table.as_ptr().wrapping_add(index);
            for_reading(entry.wrapping_byte_add(2 * AHEAD));
            for_reading(entry.wrapping_byte_sub(2 * AHEAD));
        }
    }
}

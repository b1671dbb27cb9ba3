//! Hints to the processor's caches.

use super::processor::{PROCESSOR, Vendor};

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

/// Whether a loop over long arrays should prefetch: Intel's cores keep few lines in flight unless they are told to.
#[inline]
pub fn is_needed() -> bool {
    PROCESSOR.vendor == Vendor::Intel
}

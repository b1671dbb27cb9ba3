//! Hints to the processor's caches.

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

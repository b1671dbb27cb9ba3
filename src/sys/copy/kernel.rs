//! Which instructions this processor copies with.

#[cfg(target_arch = "x86_64")]
use super::{LEAST_REP_MOVSB, x86};
use super::{LINE, Stores};
#[cfg(target_arch = "x86_64")]
use crate::sys::prefetch;
use std::ptr::copy_nonoverlapping;
use std::sync::LazyLock;

/// The C library chooses its instructions for memory that no other core holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2 {
        fetches_ahead: bool,
    },
    #[cfg(target_arch = "x86_64")]
    Avx512,
    /// AVX-512, and `rep movsb` for long copies.
    #[cfg(target_arch = "x86_64")]
    RepMovsb,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Kernel {
    #[inline]
    pub fn best() -> Kernel {
        static BEST: LazyLock<Kernel> = LazyLock::new(Kernel::detect);
        *BEST
    }

    fn detect() -> Kernel {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512f") && !super::fetches_destination() {
            return Kernel::RepMovsb;
        } else if is_x86_feature_detected!("avx512vbmi2") && prefetch::is_needed() {
            // Processors with only the earlier parts of AVX-512 slow their clock for it.
            return Kernel::Avx512;
        } else if is_x86_feature_detected!("avx2") {
            // Zen 3 and 4 do best with their own prefetching, and Zen 4 with half its width.
            return Kernel::Avx2 { fetches_ahead: prefetch::is_needed() };
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            return Kernel::Neon;
        }
        Kernel::Portable
    }

    /// # Safety
    /// As for [`copy`](Self::copy) and [`to_lines`](super::to_lines).
    #[inline(always)]
    pub unsafe fn copy_to_lines(self, from: *const u8, to: *mut u8, len: usize, stores: Stores) {
        let rest = if stores == Stores::NonTemporal { len % LINE } else { 0 };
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
    pub unsafe fn copy(self, from: *const u8, to: *mut u8, len: usize, stores: Stores) {
        // SAFETY: passed on from the caller; the vector kernels get at least a line.
        unsafe {
            match self {
                #[cfg(target_arch = "x86_64")]
                Kernel::RepMovsb if len >= LEAST_REP_MOVSB && stores == Stores::Cached => x86::rep_movsb(from, to, len),
                #[cfg(target_arch = "x86_64")]
                Kernel::Avx512 | Kernel::RepMovsb if len >= LINE => x86::avx512(from, to, len, stores, true),
                #[cfg(target_arch = "x86_64")]
                Kernel::Avx2 { fetches_ahead } if len >= LINE => x86::avx2(from, to, len, stores, fetches_ahead),
                #[cfg(target_arch = "aarch64")]
                Kernel::Neon if len >= LINE => super::aarch64::neon(from, to, len, stores),
                _ => copy_nonoverlapping(from, to, len),
            }
        }
    }
}

//! Telling threads apart, and starting the library's own.

use super::tsan;
use crate::error::{Doing, Result};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::gettid;
use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

/// The thread pointer: a multiple of 8 that no other live thread has. A shared library reaches a `thread_local` only
/// through a call.
#[inline(always)]
pub fn current_id() -> u64 {
    let pointer;
    // SAFETY: each reads what the processor's ELF ABI says is the thread pointer.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        {
            pointer = libc::pthread_self() as u64;
        }
    }
    pointer
}

/// The kernel's ids of the threads that [`spawn_quiet`] has started. A name proves nothing: the program picks its own.
pub fn library_threads() -> MutexGuard<'static, BTreeSet<i32>> {
    static THREADS: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());
    THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a thread that takes none of the program's signals.
pub fn spawn_quiet(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).doing("blocking signals")?;
    let thread = Builder::new().name(name.to_owned()).spawn(|| {
        // These threads share data through `std`'s locks, which ThreadSanitizer does not see.
        tsan::ignoring(|| {
            library_threads().insert(gettid().as_raw());
            body();
            library_threads().remove(&gettid().as_raw());
        })
    });
    mask.thread_set_mask().doing("unblocking signals")?;
    thread.doing(format_args!("starting the thread {name}"))
}

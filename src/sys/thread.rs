//! The library's own threads.

use crate::error::{Doing, Result};
use nix::sys::signal::{SigSet, SigmaskHow};
use std::thread::{Builder, JoinHandle};

/// Starts a thread that takes none of the program's signals.
pub fn spawn_quiet(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).doing("blocking signals")?;
    let thread = Builder::new().name(name.to_owned()).spawn(body);
    mask.thread_set_mask().doing("unblocking signals")?;
    thread.doing(format_args!("starting the thread {name}"))
}

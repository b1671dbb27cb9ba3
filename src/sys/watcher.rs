//! Lets a process sleep on its doorbell and on a descriptor at once.

use super::doorbell::Doorbell;
use super::thread::spawn_quiet;
use crate::error::{Doing, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc::{SyncSender, sync_channel};

/// A thread that rings a doorbell when a descriptor is readable. It does so once for each request, and so stays out of
/// the way while the process is awake and polls for itself.
pub struct Watcher {
    requests: SyncSender<()>,
}

impl Watcher {
    pub fn start(descriptor: BorrowedFd<'_>, doorbell: &'static Doorbell) -> Result<Watcher> {
        let descriptor = descriptor.try_clone_to_owned().doing("duplicating a descriptor to sleep on")?;
        let (requests, requested) = sync_channel(1);
        spawn_quiet("starling-watch", move || {
            for () in requested {
                // A failed poll is no worse than a ring for nothing.
                let _ = poll(&mut [PollFd::new(descriptor.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
                doorbell.ring();
            }
        })?;
        Ok(Watcher { requests })
    }

    pub fn watch(&self) {
        // A full channel holds the same request already.
        let _ = self.requests.try_send(());
    }
}

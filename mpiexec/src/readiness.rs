//! Waiting for any of a few descriptors.

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Interests<'a>(Vec<PollFd<'a>>);

/// The descriptors on which a read or write, as was asked, would not block.
pub struct Ready(Vec<RawFd>);

impl<'a> Interests<'a> {
    pub fn read(&mut self, descriptor: BorrowedFd<'a>) {
        self.0.push(PollFd::new(descriptor, PollFlags::POLLIN));
    }

    pub fn write(&mut self, descriptor: BorrowedFd<'a>) {
        self.0.push(PollFd::new(descriptor, PollFlags::POLLOUT));
    }

    pub fn wait(mut self, deadline: Option<Instant>) -> nix::Result<Ready> {
        // Rounded up, so that the deadline has passed on return.
        let limit = deadline.map_or(PollTimeout::NONE, |deadline| {
            let left = deadline.saturating_duration_since(Instant::now()) + Duration::from_nanos(999_999);
            left.try_into().unwrap_or(PollTimeout::MAX)
        });
        match poll(&mut self.0, limit) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(cause) => return Err(cause),
        }
        Ok(Ready(self.0.iter().filter(|one| one.any() != Some(false)).map(|one| one.as_fd().as_raw_fd()).collect()))
    }
}

impl Ready {
    pub fn has(&self, descriptor: BorrowedFd<'_>) -> bool {
        self.0.contains(&descriptor.as_raw_fd())
    }
}

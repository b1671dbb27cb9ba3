//! libfabric opens its sockets without close-on-exec. A program that a rank starts would keep its connections open.

use crate::sys::descriptors::keep_room_above;
use std::collections::BTreeSet;
use std::fs;
use std::os::fd::RawFd;

fn set_close_on_exec(descriptor: RawFd) {
    // SAFETY: it changes only that flag, and fails if the descriptor has been closed.
    unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
}

/// Files and pipes are left out: those are not libfabric's, but another thread's.
fn sockets_and_devices() -> BTreeSet<RawFd> {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let is_wanted = |entry: &fs::DirEntry| {
        let target = fs::read_link(entry.path()).unwrap_or_default().into_os_string().into_encoded_bytes();
        ["socket:", "anon_inode:", "/dev/"].iter().any(|kind| target.starts_with(kind.as_bytes()))
    };
    entries.filter(is_wanted).filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Marks those that `body` opens.
pub fn closing_on_exec<T>(body: impl FnOnce() -> T) -> T {
    let before = sockets_and_devices();
    let result = body();
    sockets_and_devices().difference(&before).for_each(|&descriptor| set_close_on_exec(descriptor));
    result
}

/// Marks all that a provider's wait descriptor watches, which its connections are among, and leaves room for more.
#[cold]
pub fn close_watched_on_exec(epoll: RawFd) {
    let description = fs::read_to_string(format!("/proc/self/fdinfo/{epoll}")).unwrap_or_default();
    let watched = description.lines().filter_map(|line| line.strip_prefix("tfd:")?.split_whitespace().next());
    for descriptor in watched.filter_map(|number| number.parse().ok()) {
        set_close_on_exec(descriptor);
        keep_room_above(&descriptor);
        close_watched_on_exec(descriptor);
    }
}

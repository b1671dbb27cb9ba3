//! Learns from the kernel which of the program's memory has lost its pages, with no hook in the allocator.
//!
//! A mapping is registered with `userfaultfd` for write protection, which is never applied, so it takes no faults. A
//! call that unmaps, moves or discards part of it then waits until a thread of ours has read of that.

use super::thread::spawn_quiet;
use crate::error::{Doing, Result};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::{UFFDIO_API, UFFDIO_REGISTER, UFFDIO_WRITEPROTECT};
use memmap2::MmapMut;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};

/// Further changes are merged with the last.
const MOST_CHANGES: usize = 32;

/// Ranges of addresses. They are not on the heap: a thread that waits for ours may hold the allocator's lock.
#[derive(Default)]
pub struct Changes {
    ranges: [Range<usize>; MOST_CHANGES],
    count: usize,
}

impl Changes {
    fn add(&mut self, range: Range<usize>) {
        if self.count < MOST_CHANGES {
            self.ranges[self.count] = range;
            self.count += 1;
        } else {
            let last = &mut self.ranges[MOST_CHANGES - 1];
            *last = last.start.min(range.start)..last.end.max(range.end);
        }
    }

    pub fn touch(&self, range: &Range<usize>) -> bool {
        self.ranges[..self.count].iter().any(|changed| overlap(changed, range))
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

struct Events {
    descriptor: OwnedFd,
    /// Held from before an event is read, which lets its cause return, until it is noted.
    changes: Mutex<Changes>,
    has_changes: AtomicBool,
    started: Barrier,
}

impl Events {
    fn control<T>(&self, request: u32, mut argument: T) -> nix::Result<()> {
        // SAFETY: each request here comes with its own structure, and none touches the memory that it names.
        Errno::result(unsafe { libc::ioctl(self.descriptor.as_raw_fd(), request as _, &raw mut argument) }).map(drop)
    }

    fn register(&self, range: &Range<usize>) -> nix::Result<()> {
        let mode = UFFDIO_REGISTER_MODE_WP.into();
        self.control(UFFDIO_REGISTER, uffdio_register { range: span(range), mode, ioctls: 0 })
    }

    /// Returns only if the program has closed the descriptor.
    fn read_all(&self) {
        self.started.wait();
        loop {
            // A failed poll is no worse than a read for nothing.
            let _ = poll(&mut [PollFd::new(self.descriptor.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
            let (mut changes, mut bytes) = (self.changes.lock().unwrap(), [0; size_of::<uffd_msg>()]);
            match nix::unistd::read(&self.descriptor, &mut bytes) {
                Ok(_) => {}
                Err(Errno::EAGAIN | Errno::EINTR) => continue,
                Err(_) => return,
            }
            // SAFETY: a message is plain integers.
            let (event, remap, remove) = unsafe {
                let message: uffd_msg = std::mem::transmute(bytes);
                (message.event, message.arg.remap, message.arg.remove)
            };
            let is_move = u32::from(event) == UFFD_EVENT_REMAP;
            let (start, end) = if is_move { (remap.from, remap.from + remap.len) } else { (remove.start, remove.end) };
            changes.add(start as usize..end as usize);
            self.has_changes.store(true, Relaxed);
        }
    }
}

fn span(range: &Range<usize>) -> uffdio_range {
    uffdio_range { start: range.start as u64, len: range.len() as u64 }
}

/// Its thread lasts as long as the process.
pub struct MemoryMonitor {
    events: &'static Events,
    /// Mappings that are known to be registered.
    watched: Vec<Range<usize>>,
    /// A registered page, for [`is_settled`](Self::is_settled) to ask about.
    probe: Range<usize>,
}

impl MemoryMonitor {
    /// Fails where `userfaultfd` is denied, and before Linux 5.19.
    pub fn start() -> Result<MemoryMonitor> {
        let flags = libc::O_CLOEXEC | libc::O_NONBLOCK | UFFD_USER_MODE_ONLY as i32;
        // SAFETY: the call takes only flags, and gives a new descriptor.
        let descriptor = unsafe {
            OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_userfaultfd, flags)).doing("userfaultfd")? as _)
        };
        let (changes, has_changes) = Default::default();
        let events = Events { descriptor, changes, has_changes, started: Barrier::new(2) };
        let features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP;
        // Asked for because it came in 5.19. Before that, a copy on write could replace a pinned page, with no event.
        let features = (features | UFFD_FEATURE_WP_HUGETLBFS_SHMEM).into();
        events.control(UFFDIO_API, uffdio_api { api: UFFD_API.into(), features, ioctls: 0 }).doing("userfaultfd")?;

        // SAFETY: it has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let start = Box::leak(Box::new(MmapMut::map_anon(page).doing("mapping a page")?)).as_ptr().addr();
        let probe = start..start + page;
        events.register(&probe).doing("userfaultfd")?;
        let events: &Events = Box::leak(Box::new(events));
        spawn_quiet("starling-memory", || events.read_all())?;
        // The thread allocates as it starts, and must be past that before the heap is watched.
        events.started.wait();
        Ok(MemoryMonitor { events, watched: Vec::new(), probe })
    }

    /// False if the range is not all private and anonymous. Other memory can lose its pages to another process.
    pub fn watch(&mut self, range: &Range<usize>) -> bool {
        if self.watched.iter().any(|known| known.start <= range.start && range.end <= known.end) {
            return true;
        }
        // Registering a part would split a mapping in two, which the program could then not pass to `mremap`.
        let whole = private_mappings_around(range).filter(|whole| self.events.register(whole).is_ok());
        whole.map(|whole| self.watched.push(whole)).is_some()
    }

    /// False while some thread is in a call that changes watched memory. Its addresses may be in use again already.
    pub fn is_settled(&self) -> bool {
        self.events.control(UFFDIO_WRITEPROTECT, uffdio_writeprotect { range: span(&self.probe), mode: 0 }).is_ok()
    }

    /// A hint, which costs no more than a load.
    pub fn has_changes(&self) -> bool {
        self.events.has_changes.load(Relaxed)
    }

    /// All since the last call, up to the latest moment at which it was settled.
    pub fn take_changes(&mut self) -> Changes {
        self.events.has_changes.store(false, Relaxed);
        let changes = std::mem::take(&mut *self.events.changes.lock().unwrap());
        self.watched.retain(|known| !changes.touch(known));
        changes
    }
}

fn private_mappings_around(range: &Range<usize>) -> Option<Range<usize>> {
    let mut whole: Option<Range<usize>> = None;
    for line in String::from_utf8_lossy(&std::fs::read("/proc/self/maps").ok()?).lines() {
        let mut fields = line.split([' ', '-']).map(|field| usize::from_str_radix(field, 16));
        let mapping = fields.next()?.ok()?..fields.next()?.ok()?;
        if overlap(&mapping, range) {
            let (permissions, inode) = (line.split(' ').nth(1)?, line.split(' ').nth(4)?);
            (permissions.starts_with("rw") && permissions.ends_with('p') && inode == "0").then_some(())?;
            whole = Some(whole.map_or(mapping.start, |whole| whole.start)..mapping.end);
        }
    }
    whole
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_change_is_lost_when_there_are_too_many() {
        let (mut changes, ranges) = (Changes::default(), (0..3 * MOST_CHANGES).map(|i| 10 * i..10 * i + 5));
        ranges.clone().for_each(|range| changes.add(range));
        assert!(ranges.into_iter().all(|range| changes.touch(&range)));
        assert!(!changes.touch(&(5..10)));
    }
}

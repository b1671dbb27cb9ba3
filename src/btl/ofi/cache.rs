//! The registration cache: buffers of the program stay registered after a transfer, until they lose their pages.

use super::bindings::FI_READ;
use super::endpoint::Endpoint;
use super::memory::{Budget, Pinned};
use crate::counters::{Counter, Counters};
use crate::error::Result;
use crate::sys::userfault::MemoryMonitor;
use crate::tuning::{OFI_CACHED_BUFFERS, OFI_CACHED_BYTES};
use std::cell::LazyCell;
use std::rc::Rc;

pub struct RegistrationCache {
    budget: Budget,
    /// Starts with the first buffer. Without it nothing is cached.
    monitor: LazyCell<Option<MemoryMonitor>>,
    /// The latest to be used is last. A transfer shares its entry, which thus outlasts its eviction.
    entries: Vec<Rc<Pinned>>,
    counters: &'static Counters,
}

impl RegistrationCache {
    pub fn new(endpoint: &Endpoint, counters: &'static Counters) -> Result<RegistrationCache> {
        // Registering costs next to nothing unless it pins.
        let start: fn() -> _ = if endpoint.limits.pins { || MemoryMonitor::start().ok() } else { || None };
        let (budget, monitor) = (Budget::new(endpoint)?, LazyCell::new(start));
        Ok(RegistrationCache { budget, monitor, entries: Vec::new(), counters })
    }

    /// A registration that covers these bytes, for as long as a transfer.
    pub fn get(&mut self, endpoint: &Endpoint, start: *const u8, len: usize, access: u64) -> Result<Rc<Pinned>> {
        let range = start.addr()..start.addr() + len;
        if len <= OFI_CACHED_BYTES && self.monitor.as_ref().is_some_and(MemoryMonitor::is_settled) {
            self.drop_changed();
            if let Some(index) = self.entries.iter().rposition(|entry| entry.covers(&range, access)) {
                self.counters.count(Counter::RegistrationHits);
                self.entries[index..].rotate_left(1);
                return Ok(self.entries[self.entries.len() - 1].clone());
            }
            // A page that is pinned only for reading may be replaced by the program's next write. `FI_READ` writes.
            if self.monitor.as_mut().is_some_and(|monitor| monitor.watch(&range)) {
                let pinned = Rc::new(self.pin(endpoint, start, len, access | FI_READ)?);
                self.insert(pinned.clone());
                return Ok(pinned);
            }
        }
        self.pin(endpoint, start, len, access).map(Rc::new)
    }

    /// A registration that is not cached. Idle entries make room for it.
    pub fn pin(&mut self, endpoint: &Endpoint, start: *const u8, len: usize, access: u64) -> Result<Pinned> {
        self.budget.pin(endpoint, start, len, access).or_else(|_| {
            self.entries.retain(|entry| Rc::strong_count(entry) > 1);
            self.budget.pin(endpoint, start, len, access)
        })
    }

    fn insert(&mut self, pinned: Rc<Pinned>) {
        self.entries.retain(|entry| !pinned.covers(&entry.range, entry.access));
        self.entries.push(pinned);
        let mut bytes: usize = self.entries.iter().map(|entry| entry.range.len()).sum();
        while bytes > OFI_CACHED_BYTES || self.entries.len() > OFI_CACHED_BUFFERS {
            bytes -= self.entries.remove(0).range.len();
        }
    }

    fn drop_changed(&mut self) {
        if let Some(changes) = self.monitor.as_mut().map(MemoryMonitor::take_changes) {
            self.entries.retain(|entry| !changes.touch(&entry.range));
        }
    }

    /// Gives the system back the pages that the program has let go of.
    #[inline]
    pub fn release_freed(&mut self) {
        if !self.entries.is_empty() && self.monitor.as_ref().is_some_and(MemoryMonitor::has_changes) {
            self.drop_changed();
        }
    }
}

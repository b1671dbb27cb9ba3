//! This process's own part of a window.

use super::control::{Control, Locker};
use super::memory::Block;
use crate::error::Result;
use crate::group::Proc;
use crate::pml::Pml;
use crate::sys::valgrind;
use crate::{ensure, error};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;

pub struct Exposed {
    base: *mut u8,
    /// Of a dynamic window: the start and end of each attached region.
    attached: Option<RefCell<BTreeMap<usize, usize>>>,
    control: NonNull<Control>,
    /// The window's processes on this host, this one included.
    local_peers: Vec<Proc>,
    /// Their controls, and their memory if the library allocated that.
    _block: Block,
}

impl Exposed {
    /// A dynamic window has no base.
    ///
    /// # Safety
    /// `control` must lie in `block`.
    pub unsafe fn new(
        base: Option<*mut u8>,
        control: NonNull<Control>,
        local_peers: Vec<Proc>,
        block: Block,
    ) -> Exposed {
        let attached = base.is_none().then(RefCell::default);
        Exposed { base: base.unwrap_or_default(), attached, control, local_peers, _block: block }
    }

    pub fn base(&self) -> *mut u8 {
        self.base
    }

    pub fn control(&self) -> &Control {
        // SAFETY: it lies in the block that this holds.
        unsafe { self.control.as_ref() }
    }

    #[inline]
    pub fn locker<'a>(&'a self, pml: &'a Pml, origin: u32) -> Locker<'a> {
        Locker { origin, pml, local_peers: &self.local_peers }
    }

    fn regions(&self) -> Result<&RefCell<BTreeMap<usize, usize>>> {
        self.attached.as_ref().ok_or_else(|| error!(RmaFlavor, "win is not a dynamic window"))
    }

    pub fn attach(&self, start: usize, size: usize) -> Result<()> {
        let mut regions = self.regions()?.borrow_mut();
        let end = start.saturating_add(size);
        let overlaps = size > 0 && regions.range(..end).rev().find(|(a, b)| a < b).is_some_and(|(_, &e)| e > start);
        ensure!(!overlaps, RmaAttach, "the {size} bytes at {start:#x} overlap memory that is attached already");
        regions.entry(start).and_modify(|known| *known = end.max(*known)).or_insert(end);
        valgrind::mark_defined(std::ptr::without_provenance(start), size);
        Ok(())
    }

    pub fn detach(&self, start: usize) -> Result<()> {
        let was_attached = self.regions()?.borrow_mut().remove(&start).is_some();
        ensure!(was_attached, Base, "base is {start:#x}, where no attached memory starts");
        Ok(())
    }

    /// Whether all these addresses are attached. Origins themselves know the bounds of a window that is not dynamic.
    pub fn admits(&self, mut bytes: Range<usize>) -> bool {
        let Some(regions) = &self.attached else { return true };
        for (&start, &end) in regions.borrow().range(..bytes.end).rev().filter(|(start, end)| start < end) {
            if end < bytes.end || bytes.is_empty() {
                break;
            }
            bytes.end = start;
        }
        bytes.is_empty()
    }
}

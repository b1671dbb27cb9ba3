//! Memory that the library allocates for the program.

use crate::error::Result;
use crate::object::Info;
use crate::sys::host_memory::{HostMemory, Region};
use crate::sys::lock::Guarded;
use crate::{ensure, error};
use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// What a mapping is aligned to, whatever the page size.
pub(super) const PAGE: usize = 4096;
const CACHE_LINE: usize = 64;
/// Smaller allocations are not worth a mapping and two system calls.
const SHARED_FROM: usize = 16 << 10;

// SAFETY: only procedures use it, and they run inside the library lock.
static ALLOCATED: Guarded<RefCell<BTreeMap<usize, Block>>> = unsafe { Guarded::new(RefCell::new(BTreeMap::new())) };

pub(super) enum Block {
    Private { start: *mut u8, layout: Layout },
    Host(Region),
}

impl Block {
    /// Uninitialised.
    pub fn private(len: usize, alignment: usize) -> Result<Block> {
        let refusal = || error!(NoMem, "{len} bytes could not be allocated");
        let layout = Layout::from_size_align(len.max(1), alignment).map_err(|_| refusal())?;
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc(layout) };
        if start.is_null() { Err(refusal()) } else { Ok(Block::Private { start, layout }) }
    }

    pub fn start(&self) -> *mut u8 {
        match self {
            Block::Private { start, .. } => *start,
            Block::Host(region) => region.start(),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Block::Private { start, layout } = *self {
            // SAFETY: `private` allocated it so.
            unsafe { alloc::dealloc(start, layout) }
        }
    }
}

pub(super) fn alignment_in(hints: &Info) -> usize {
    let asked = hints.parsed::<usize>("mpi_minimum_memory_alignment").filter(|bytes| bytes.is_power_of_two());
    asked.unwrap_or(0).max(CACHE_LINE)
}

/// `MPI_Alloc_mem`. Neighbours can map a large allocation, so a window over it is as quick as an allocated one.
pub fn allocate(host: Option<&HostMemory>, len: usize, hints: &Info) -> Result<*mut u8> {
    let alignment = alignment_in(hints);
    let block = match host.filter(|_| len >= SHARED_FROM && alignment <= PAGE) {
        Some(host) => Block::Host(host.allocate(len)?),
        None => Block::private(len, alignment)?,
    };
    let start = block.start();
    ALLOCATED.borrow_mut().insert(start.addr(), block);
    Ok(start)
}

pub fn free(start: *mut u8) -> Result<()> {
    let is_known = start.is_null() || ALLOCATED.borrow_mut().remove(&start.addr()).is_some();
    ensure!(is_known, Base, "base is {start:p}, which MPI_Alloc_mem has not given out");
    Ok(())
}

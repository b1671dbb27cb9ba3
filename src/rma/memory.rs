//! Memory that the library allocates for the program.

use crate::error::Result;
use crate::memory::Region;
use crate::object::Info;
use crate::sys::copy::LINE;
use crate::sys::lock::{self, Guarded};
use crate::sys::numa;
use crate::{ensure, error};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::alloc::{self, Layout};
use std::cell::RefCell;

/// What a mapping is aligned to, whatever the page size.
pub(super) const PAGE: usize = 4096;
/// What `malloc` aligns to, which is enough for every predefined datatype.
const MALLOC_ALIGNMENT: usize = align_of::<libc::max_align_t>();

/// The addresses that `MPI_Alloc_mem` has given out.
static ALLOCATED: Guarded<RefCell<FxHashSet<usize>>> =
    Guarded::new(RefCell::new(FxHashSet::with_hasher(FxBuildHasher)));

pub(super) enum Block {
    Private {
        start: *mut u8,
        layout: Layout,
    },
    Host(Region),
    /// Ranks have placed their parts on NUMA nodes, and this one frees it.
    Placed(Region),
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

    #[inline]
    pub fn start(&self) -> *mut u8 {
        match self {
            Block::Private { start, .. } => *start,
            Block::Host(region) | Block::Placed(region) => region.start(),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        match self {
            // SAFETY: `private` allocated it so.
            Block::Private { start, layout } => unsafe { alloc::dealloc(*start, *layout) },
            Block::Host(_) => {}
            Block::Placed(region) => numa::forget(region.start().addr()..region.start().addr() + region.size()),
        }
    }
}

fn asked_alignment(hints: &Info) -> usize {
    hints.parsed::<usize>("mpi_minimum_memory_alignment").filter(|bytes| bytes.is_power_of_two()).unwrap_or(0)
}

/// Of a window's memory.
pub(super) fn alignment_in(hints: &Info) -> usize {
    asked_alignment(hints).max(LINE)
}

/// `MPI_Alloc_mem`. It is the C library's memory, as programs expect: private, lazily backed, and copied by `fork`.
pub fn allocate(len: usize, hints: &Info) -> Result<*mut u8> {
    let mut start = std::ptr::null_mut();
    // SAFETY: the alignment is a power of two and a multiple of a pointer's size.
    let failure = unsafe { libc::posix_memalign(&mut start, asked_alignment(hints).max(MALLOC_ALIGNMENT), len.max(1)) };
    ensure!(failure == 0, NoMem, "{len} bytes could not be allocated");
    ALLOCATED.get(lock::entered()).borrow_mut().insert(start.addr());
    Ok(start.cast())
}

pub fn free(start: *mut u8) -> Result<()> {
    let is_known = ALLOCATED.get(lock::entered()).borrow_mut().remove(&start.addr());
    ensure!(is_known || start.is_null(), Base, "base is {start:p}, which MPI_Alloc_mem has not given out");
    // SAFETY: it is null, or `allocate` has given it out and it has not been freed since.
    unsafe { libc::free(start.cast()) };
    Ok(())
}

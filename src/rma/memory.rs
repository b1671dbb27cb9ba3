//! Memory that the library allocates for the program.

use crate::error::Result;
use crate::object::Info;
use crate::sys::copy::LINE;
use crate::sys::host_memory::{HostMemory, Region};
use crate::sys::lock::Guarded;
use crate::{ensure, error};
use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// What a mapping is aligned to, whatever the page size.
pub(super) const PAGE: usize = 4096;
/// Allocations up to this size are pieces of a chunk, since a mapping of their own would cost far more than they do.
const LARGEST_PIECE: usize = 16 << 10;
const CHUNK: usize = 64 << 10;

// SAFETY: only procedures use it, and they run inside the library lock.
static HEAP: Guarded<RefCell<Heap>> = unsafe { Guarded::new(RefCell::new(Heap::EMPTY)) };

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
    asked.unwrap_or(0).max(LINE)
}

/// What `MPI_Alloc_mem` has given out.
struct Heap {
    /// By address: whole allocations, and chunks. A chunk is kept for good.
    blocks: BTreeMap<usize, Block>,
    /// By address: every allocation, with its size if it is a piece.
    given: BTreeMap<usize, Option<usize>>,
    /// Free pieces, by size.
    spare: BTreeMap<usize, Vec<*mut u8>>,
}

impl Heap {
    const EMPTY: Heap = Heap { blocks: BTreeMap::new(), given: BTreeMap::new(), spare: BTreeMap::new() };

    fn keep(&mut self, block: Block) -> *mut u8 {
        let start = block.start();
        self.blocks.insert(start.addr(), block);
        start
    }

    fn piece(&mut self, host: &HostMemory, size: usize) -> Result<*mut u8> {
        if let Some(piece) = self.spare.get_mut(&size).and_then(Vec::pop) {
            return Ok(piece);
        }
        let chunk = self.keep(Block::Host(host.allocate(CHUNK)?));
        self.spare.insert(size, (size..CHUNK).step_by(size).rev().map(|offset| chunk.wrapping_add(offset)).collect());
        Ok(chunk)
    }
}

/// `MPI_Alloc_mem`. Neighbours can map what comes from `host`, so a window over it is as quick as an allocated one.
pub fn allocate(host: Option<&HostMemory>, len: usize, hints: &Info) -> Result<*mut u8> {
    let (mut heap, alignment) = (HEAP.borrow_mut(), alignment_in(hints));
    let (start, piece) = match host.filter(|_| alignment <= PAGE) {
        Some(host) if len <= LARGEST_PIECE => {
            let size = len.max(alignment).next_power_of_two();
            (heap.piece(host, size)?, Some(size))
        }
        Some(host) => (heap.keep(Block::Host(host.allocate(len)?)), None),
        None => (heap.keep(Block::private(len, alignment)?), None),
    };
    heap.given.insert(start.addr(), piece);
    Ok(start)
}

pub fn free(start: *mut u8) -> Result<()> {
    let mut heap = HEAP.borrow_mut();
    match heap.given.remove(&start.addr()) {
        Some(Some(size)) => heap.spare.entry(size).or_default().push(start),
        Some(None) => drop(heap.blocks.remove(&start.addr())),
        None => ensure!(start.is_null(), Base, "base is {start:p}, which MPI_Alloc_mem has not given out"),
    }
    Ok(())
}

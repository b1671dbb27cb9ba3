//! The inner loops of packing and unpacking.

use super::layout::{Blocks, Place, Rows, Visitor};
use std::mem::MaybeUninit;
use std::ptr::copy_nonoverlapping;

/// Copies the runs that it visits to the packed stream if `PACK`, else from it.
pub(super) struct Copier<const PACK: bool> {
    packed: *mut u8,
}

impl<const PACK: bool> Copier<PACK> {
    /// # Safety
    /// The displacements that it visits must be addresses of valid memory, as must their offsets from `packed`.
    pub unsafe fn new(packed: *mut u8) -> Self {
        Copier { packed }
    }

    /// From and to.
    #[inline(always)]
    fn ends(&self, place: Place) -> (*const u8, *mut u8) {
        let memory = std::ptr::with_exposed_provenance_mut(place.at as usize);
        let packed = self.packed.wrapping_add(place.packed);
        if PACK { (memory, packed) } else { (packed, memory) }
    }

    #[inline(always)]
    fn each(&self, place: Place, blocks: Blocks, copy: impl Fn(*const u8, *mut u8)) {
        let (mut from, mut to) = self.ends(place);
        let pitch = blocks.pitch as isize;
        let (from_step, to_step) = if PACK { (blocks.stride, pitch) } else { (pitch, blocks.stride) };
        for _ in 0..blocks.count {
            copy(from, to);
            (from, to) = (from.wrapping_offset(from_step), to.wrapping_offset(to_step));
        }
    }

    /// Blocks of `N` bytes, `GROUP` at a time where they are adjacent in the stream. The stream is often memory that
    /// another core has just used, and few wide accesses keep more of its cache lines in flight than many narrow ones.
    #[inline(always)]
    unsafe fn exact<const N: usize, const GROUP: usize>(&self, place: Place, blocks: Blocks) {
        let groups = if blocks.pitch == N { blocks.count / GROUP } else { 0 };
        let Blocks { stride, .. } = blocks;
        let grouped = Blocks { len: N, count: groups, stride: stride.wrapping_mul(GROUP as isize), pitch: N * GROUP };
        // SAFETY: a group is `GROUP` of the blocks that the caller vouches for.
        self.each(place, grouped, |from, to| unsafe {
            if PACK {
                let group: [Bytes<N>; GROUP] = std::array::from_fn(|i| load(from.offset(i as isize * stride)));
                to.cast::<[Bytes<N>; GROUP]>().write(group);
            } else {
                let group = from.cast::<[Bytes<N>; GROUP]>().read();
                (0..GROUP).for_each(|i| to.offset(i as isize * stride).cast::<Bytes<N>>().write(group[i]));
            }
        });
        let done = groups * GROUP;
        let place = Place { at: place.at.wrapping_add(stride * done as isize), packed: place.packed + done * N };
        // SAFETY: these are the remaining blocks.
        self.each(place, Blocks { count: blocks.count - done, ..blocks }, |from, to| unsafe {
            copy_nonoverlapping(from, to, N)
        });
    }

    /// Blocks of `N..=2 * N` bytes.
    #[inline(always)]
    unsafe fn inexact<const N: usize>(&self, place: Place, blocks: Blocks, rows: Rows) {
        // SAFETY: the caller vouches for the blocks.
        rows.each(place, |row| self.each(row, blocks, |from, to| unsafe { both_ends::<N>(from, to, blocks.len) }));
    }
}

type Bytes<const N: usize> = MaybeUninit<[u8; N]>;

#[inline(always)]
unsafe fn load<const N: usize>(from: *const u8) -> Bytes<N> {
    // SAFETY: the caller's pointer is valid for `N` bytes, which need no alignment.
    unsafe { from.cast::<Bytes<N>>().read() }
}

/// Copies `N..=2 * N` bytes as two moves that may overlap.
#[inline(always)]
unsafe fn both_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both moves lie within the caller's `len` bytes.
    unsafe {
        copy_nonoverlapping(from, to, N);
        copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
    }
}

impl<const PACK: bool> Visitor for Copier<PACK> {
    const NEEDS_ORDER: bool = false;

    #[inline(always)]
    fn run(&mut self, place: Place, len: usize) {
        let (from, to) = self.ends(place);
        // SAFETY: by the contract of `new`.
        unsafe {
            match len {
                4..8 => both_ends::<4>(from, to, len),
                8..=16 => both_ends::<8>(from, to, len),
                17..=32 => both_ends::<16>(from, to, len),
                _ => copy_nonoverlapping(from, to, len),
            }
        }
    }

    #[inline]
    fn blocks(&mut self, place: Place, blocks: Blocks) {
        self.rows(place, blocks, Rows::ONE);
    }

    /// The loop is chosen once for all the rows, which are often short.
    fn rows(&mut self, place: Place, blocks: Blocks, rows: Rows) {
        let len = blocks.len;
        // SAFETY: by the contract of `new`.
        unsafe {
            match len {
                1 => rows.each(place, |row| self.exact::<1, 8>(row, blocks)),
                2 => rows.each(place, |row| self.exact::<2, 8>(row, blocks)),
                4 => rows.each(place, |row| self.exact::<4, 8>(row, blocks)),
                8 => rows.each(place, |row| self.exact::<8, 8>(row, blocks)),
                16 => rows.each(place, |row| self.exact::<16, 4>(row, blocks)),
                3 => self.inexact::<2>(place, blocks, rows),
                5..8 => self.inexact::<4>(place, blocks, rows),
                9..16 => self.inexact::<8>(place, blocks, rows),
                17..=32 => self.inexact::<16>(place, blocks, rows),
                33..=64 => self.inexact::<32>(place, blocks, rows),
                65..=128 => self.inexact::<64>(place, blocks, rows),
                _ => rows.each(place, |row| self.each(row, blocks, |from, to| copy_nonoverlapping(from, to, len))),
            }
        }
    }
}

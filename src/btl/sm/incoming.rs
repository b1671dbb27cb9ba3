//! A payload as its consumer finds it: whole, or on a cell that is still being filled.

use super::cells::{BounceCell, Gauge};
use crate::sys::{aside, copy};
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub struct Incoming<'a> {
    start: *const u8,
    len: usize,
    filling: Option<&'a Gauge>,
    bytes: PhantomData<&'a [u8]>,
}

impl<'a> Incoming<'a> {
    #[inline(always)]
    pub fn whole(bytes: &'a [u8]) -> Incoming<'a> {
        Incoming { start: bytes.as_ptr(), len: bytes.len(), filling: None, bytes: PhantomData }
    }

    /// # Safety
    /// A payload of this length must have been announced early on the cell, and stay there.
    #[inline(always)]
    pub unsafe fn filling(cell: &'a BounceCell, gauge: &'a Gauge, len: usize) -> Incoming<'a> {
        Incoming { start: cell.start(), len, filling: Some(gauge), bytes: PhantomData }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.filling.is_none()
    }

    /// Waits for all of it.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        if let Some(gauge) = self.filling {
            gauge.follow(self.len, |_| ());
        }
        // SAFETY: all of it is written, and it stays for the lifetime.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    /// # Safety
    /// `to` must have room for it.
    #[inline(always)]
    pub unsafe fn copy_to(self, to: *mut u8) {
        let Incoming { start, len, .. } = self;
        // SAFETY: the bytes are written, and the caller vouches for the room.
        unsafe {
            match self.filling {
                None => copy::bytes(start, to, len),
                Some(gauge) => aside(move || {
                    gauge.follow(len, |part| copy::bytes(start.add(part.start), to.add(part.start), part.len()))
                }),
            }
        }
    }
}

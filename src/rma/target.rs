//! A rank of a window as an origin sees it, and the path to its memory.

use super::control::Control;
use super::epochs::Epoch;
use super::operation::Memory;
use std::cell::Cell;
use std::ptr::NonNull;

pub struct Target {
    pub size: usize,
    pub disp_unit: usize,
    pub path: Path,
    pub epoch: Cell<Epoch>,
}

pub enum Path {
    Direct(Direct),
    Messages,
}

/// Points into memory that the window keeps mapped.
pub struct Direct {
    pub memory: Memory,
    pub control: NonNull<Control>,
}

impl Target {
    /// If this process takes the target's locks itself.
    #[inline]
    pub fn control(&self) -> Option<&Control> {
        if let Path::Direct(direct) = &self.path { Some(direct.control()) } else { None }
    }
}

impl Direct {
    #[inline]
    pub fn control(&self) -> &Control {
        // SAFETY: the window, which holds this, also holds the block that the control is in.
        unsafe { self.control.as_ref() }
    }
}

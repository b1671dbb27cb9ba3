//! A rank of a window as an origin sees it, and the path to its memory.

use super::control::Control;
use super::courier::Courier;
use super::epochs::Epoch;
use super::place::Memory;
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
    Messages(Box<Courier>),
}

/// Points into memory that the window keeps mapped.
pub struct Direct {
    pub memory: Memory,
    pub control: NonNull<Control>,
    /// For memory that only the kernel reaches. A message costs less than a system call, and the target will come
    /// to the closing fence to act on it.
    pub fence_courier: Option<Box<Courier>>,
}

impl Target {
    #[inline]
    pub fn courier(&self) -> Option<&Courier> {
        if let Path::Messages(courier) = &self.path { Some(courier) } else { None }
    }

    /// If this process takes the target's locks itself.
    #[inline]
    pub fn control(&self) -> Option<&Control> {
        if let Path::Direct(direct) = &self.path { Some(direct.control()) } else { None }
    }

    pub fn fence_courier(&self) -> Option<&Courier> {
        if let Path::Direct(direct) = &self.path { direct.fence_courier.as_deref() } else { self.courier() }
    }
}

impl Direct {
    #[inline]
    pub fn control(&self) -> &Control {
        // SAFETY: the window, which holds this, also holds the block that the control is in.
        unsafe { self.control.as_ref() }
    }
}

//! What the program wants passed to its callbacks.

use super::{Arg, Raw, passed_on};
use starling::error::Result;
use starling::sys::stack::Frame;

/// In Fortran, callbacks get the caller's own variable, and may change it. But the standard only promises them its
/// value, so a caller may pass a local variable and return. Then they get a copy.
///
/// C: void *
#[derive(Clone, Copy)]
pub struct ExtraState {
    /// C's pointer, or the address of Fortran's variable.
    address: i64,
    /// The frame of a local variable, and its first value.
    local: Option<(Frame, i64)>,
}

impl Arg for ExtraState {
    type Raw = Raw;

    fn accept(raw: Raw) -> Result<ExtraState> {
        let raw = passed_on::restore(raw);
        let frame = raw.is_fortran().then(|| Frame::holding(raw.bits() as usize)).flatten();
        Ok(ExtraState { address: raw.bits(), local: frame.map(|frame| (frame, raw.load_bits(0))) })
    }
}

impl ExtraState {
    /// The argument for a callback, which may point to `copy`.
    pub(super) fn argument(self, copy: &mut i64) -> i64 {
        match self.local {
            Some((frame, value)) if frame.has_returned() => {
                *copy = value;
                std::ptr::from_mut(copy) as i64
            }
            _ => self.address,
        }
    }
}

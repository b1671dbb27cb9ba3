//! A receive that combines what arrives with a term of its own, which saves a pass over the data.

use crate::datatype::Buffer;
use crate::op::Reducer;
use crate::sys::copy::LINE;

/// What a receive's buffer gets is `own op message`, or the other way round.
pub struct Fold {
    reducer: Reducer,
    own: Buffer,
    is_own_first: bool,
}

impl Fold {
    /// Not a user's function, which may call the library, nor elements that frames of whole lines might cut.
    pub fn suits(reducer: &Reducer) -> bool {
        reducer.is_builtin() && LINE.is_multiple_of(reducer.element_size())
    }

    pub fn new(reducer: &Reducer, own: &Buffer, is_own_first: bool) -> Option<Fold> {
        Fold::suits(reducer).then(|| Fold { reducer: reducer.clone(), own: own.clone(), is_own_first })
    }

    /// Takes the bytes of the message from `offset`.
    pub(super) fn apply(&self, out: &Buffer, offset: usize, bytes: &[u8]) {
        let len = bytes.len();
        let (own, out) = (self.own.slice(offset, len).address().cast_const(), out.slice(offset, len).address());
        let (left, right) = if self.is_own_first { (own, bytes.as_ptr()) } else { (bytes.as_ptr(), own) };
        // SAFETY: all three have `len` bytes, and a message lies apart from the receive's buffer.
        unsafe { self.reducer.apply_raw(left, right, out, len) }
    }
}

//! The path of most accumulates: items of one predefined type, in a window that is mapped, in an epoch that is open.

use super::atomicity::{Value, Word};
use super::operation::Memory;
use super::target::{Direct, Path};
use super::{Flavor, Window};
use crate::datatype::{Plain, Predefined};
use crate::op::{Builtin, Reducer};
use crate::sys::copy;

/// What an accumulate does to as many items of the target as each of its buffers has.
pub struct Update {
    pub op: Builtin,
    pub element: Predefined,
    /// `MPI_NO_OP` has none.
    pub operand: Option<Plain>,
    pub result: Option<Plain>,
}

impl Window {
    /// `None` if it is a case for [`accumulate`](Self::accumulate). Nothing has been checked or done then.
    #[inline(always)]
    pub fn try_fast_accumulate(&self, rank: u32, disp: isize, update: Update) -> Option<()> {
        let Update { op, element, operand, result } = update;
        let (target, len) = (self.targets.get(rank as usize)?, operand.or(result)?.size());
        let Path::Direct(direct @ Direct { memory: Memory::Mapped(base), .. }) = &target.path else { return None };
        let offset = usize::try_from(disp).ok()?.checked_mul(target.disp_unit)?;
        let is_within = self.flavor != Flavor::Dynamic && offset.checked_add(len)? <= target.size;
        let are_apart = operand.zip(result).is_none_or(|(a, b)| a.start().addr().abs_diff(b.start().addr()) >= len);
        (is_within && are_apart && self.is_open_on(target)).then_some(())?;
        let (reducer, updater) = (Reducer::builtin(op, element).ok()?, self.exposed.updater(direct.local_rank));
        let value = base.wrapping_add(offset);
        // SAFETY: the bytes lie in the target's window, which stays mapped until it is freed. Both buffers are as long.
        unsafe {
            if let Some(word) = Word::new(value, len) {
                let mut term = Value::default();
                operand.inspect(|operand| copy::short(operand.start(), term.as_mut_ptr(), len));
                let old = updater.on_word(|| word.accumulate(op, element, &reducer, term));
                result.inspect(|result| copy::short(old.as_ptr(), result.start(), len));
            } else {
                updater.exclusively(|| {
                    result.inspect(|result| copy::bytes(value, result.start(), len));
                    operand.inspect(|operand| reducer.apply_raw(value, operand.start(), value, len));
                });
            }
        }
        Some(())
    }
}

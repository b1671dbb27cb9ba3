//! The kernel of aarch64, where every processor has NEON.

use super::{LINE, Stores};
use std::arch::asm;

/// Copies a line's worth of bytes with two pairs of vectors, at any alignment.
macro_rules! copy_line {
    ($store:literal, $from:expr, $to:expr) => {
        asm!(
            "ldp {a:q}, {b:q}, [{from}]",
            "ldp {c:q}, {d:q}, [{from}, #32]",
            concat!($store, " {a:q}, {b:q}, [{to}]"),
            concat!($store, " {c:q}, {d:q}, [{to}, #32]"),
            from = in(reg) $from, to = in(reg) $to,
            a = out(vreg) _, b = out(vreg) _, c = out(vreg) _, d = out(vreg) _,
            options(nostack, preserves_flags),
        )
    };
}

/// Unaligned moves at both ends, and whole lines between them: a core that sees lines overwritten whole stops fetching
/// them. A later release orders `stnp` as it does any store.
#[inline]
pub unsafe fn neon(from: *const u8, to: *mut u8, len: usize, stores: Stores) {
    let (first, last) = (to.align_offset(LINE), len - LINE);
    // SAFETY: the caller gives at least one line, and no move starts past `last`.
    unsafe {
        if first != 0 {
            copy_line!("stp", from, to);
        }
        let lines = (first..last + 1).step_by(LINE);
        match stores {
            Stores::Cached => lines.for_each(|at| copy_line!("stp", from.add(at), to.add(at))),
            Stores::NonTemporal => lines.for_each(|at| copy_line!("stnp", from.add(at), to.add(at))),
        }
        if last % LINE != first {
            copy_line!("stp", from.add(last), to.add(last));
        }
    }
}

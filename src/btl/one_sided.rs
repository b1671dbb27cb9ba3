//! Access to a window on another host by a network's own operations.

use super::{RdmaAccess, Registration, Token};

/// On one unsigned integer. Each fetches the value that it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicOp {
    Read,
    Swap,
    Add,
    And,
    Or,
    Xor,
    CompareAndSwap,
}

#[derive(Clone, Copy)]
pub enum WindowOp {
    /// It completes when the bytes are in the window.
    Put,
    Get,
    /// The local buffer takes the result, and each value is as long as that. It is not atomic beside the peer's CPUs.
    Atomic {
        op: AtomicOp,
        operand: [u8; 8],
        expected: [u8; 8],
    },
}

pub trait OneSided {
    /// `None` if peers cannot be given access.
    fn register_window(&mut self, start: *mut u8, len: usize) -> Option<Registration>;

    /// False if the network lacks the operation, or has no room now. Otherwise it is pending, in no order with any other.
    ///
    /// # Safety
    /// Both ranges must be valid until the access completes, and the one that it writes writable.
    unsafe fn try_start(&mut self, access: RdmaAccess, op: WindowOp, token: Token) -> bool;
}

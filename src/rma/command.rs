//! An access to one run of a window, and its form in a slot of an inbox.

use super::inbox::{PIECE, ROOM};
use super::operation::{Action, Operation};
use crate::datatype::Buffer;
use crate::sys::copy;

/// The buffers of its operation are contiguous.
pub struct Command {
    pub rank: u32,
    /// In the window.
    pub offset: usize,
    pub len: usize,
    pub operation: Operation,
}

/// Its operand follows, at any alignment. The results of a batch follow its last command.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    offset: usize,
    len: u16,
    operand_len: u16,
    has_result: bool,
    action: Action,
}

const _: () = assert!(ROOM == PIECE + size_of::<Header>() && ROOM <= u16::MAX as usize);

impl Operation {
    /// What it takes of a slot, as a command on `len` bytes.
    #[inline]
    pub fn room(&self, len: usize) -> usize {
        size_of::<Header>() + self.operand.len() + if self.result.is_empty() { 0 } else { len }
    }
}

/// Gives the length without the results.
///
/// # Safety
/// `slot` must have [room](Operation::room) for them all.
pub unsafe fn encode(batch: &[Command], slot: *mut u8) -> usize {
    batch.iter().fold(
        0,
        |at, &Command { offset, len, operation: Operation { action, ref operand, ref result }, .. }| {
            let (len, operand_len, has_result) = (len as u16, operand.len() as u16, !result.is_empty());
            // SAFETY: the caller's promise.
            unsafe {
                slot.add(at).cast::<Header>().write_unaligned(Header { offset, len, operand_len, has_result, action });
                copy::bytes(operand.address(), slot.add(at + size_of::<Header>()), operand.len());
            }
            at + size_of::<Header>() + operand.len()
        },
    )
}

/// Hands `perform` each operation, whose buffers lie in the slot, with its offset and length in the window.
///
/// # Safety
/// `slot` and `end` must be as [`encode`] has left them.
#[inline]
pub unsafe fn decode(slot: *mut u8, end: usize, perform: impl Fn(Operation, usize, usize)) {
    let (mut at, mut results) = (0, end);
    let take = |at: &mut usize, len| {
        *at += len;
        // SAFETY: `encode` had room for it.
        unsafe { Buffer::from_raw(slot.add(*at - len), len) }
    };
    while at < end {
        // SAFETY: `encode` has written one here.
        let header = unsafe { take(&mut at, size_of::<Header>()).address().cast::<Header>().read_unaligned() };
        let (len, operand) = (usize::from(header.len), take(&mut at, header.operand_len.into()));
        let result = take(&mut results, if header.has_result { len } else { 0 });
        perform(Operation { action: header.action, operand, result }, header.offset, len);
    }
}

/// # Safety
/// `results` must follow the encoded batch, which has been served.
pub unsafe fn deliver_results(batch: &[Command], mut results: *const u8) {
    for Command { len, operation, .. } in batch.iter().filter(|command| !command.operation.result.is_empty()) {
        // SAFETY: the caller's promise; a command's result has room for its bytes.
        unsafe {
            copy::bytes(results, operation.result.address(), *len);
            results = results.add(*len);
        }
    }
}

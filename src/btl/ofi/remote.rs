//! An endpoint's operations on a peer's registered memory.

use super::bindings::*;
use super::endpoint::{Endpoint, Local};
use crate::btl::AtomicOp;
use crate::error::Result;

/// Where an atomic operation's values are in its local buffer, which starts with the result.
pub const OPERAND: usize = 16;
pub const EXPECTED: usize = 32;

/// A place in a peer's region.
#[derive(Clone, Copy)]
pub struct Remote {
    pub peer: u64,
    pub address: u64,
    pub key: u64,
}

impl Endpoint {
    /// # Safety
    /// See [`Local`].
    pub unsafe fn read(&self, Remote { peer, address, key }: Remote, to: Local<'_>) -> Result<bool> {
        let (endpoint, context, descriptor) = (self.raw(), to.context.cast(), to.descriptor());
        // SAFETY: the caller vouches for the memory.
        let status =
            unsafe { ((*(*endpoint).rma).read)(endpoint, to.start, to.len, descriptor, peer, address, key, context) };
        self.is_taken("fi_read", status)
    }

    /// It completes when the bytes are in the peer's memory.
    ///
    /// # Safety
    /// See [`Local`].
    pub unsafe fn write(&self, Remote { peer, address, key }: Remote, from: Local<'_>) -> Result<bool> {
        let message = fi_msg_rma {
            msg_iov: &libc::iovec { iov_base: from.start.cast(), iov_len: from.len },
            desc: &from.descriptor(),
            iov_count: 1,
            addr: peer,
            rma_iov: &fi_rma_iov { addr: address, len: from.len, key },
            rma_iov_count: 1,
            context: from.context.cast(),
            data: 0,
        };
        let (endpoint, flags) = (self.raw(), FI_COMPLETION | FI_DELIVERY_COMPLETE);
        // SAFETY: the caller vouches for the memory, and the message is read during the call.
        self.is_taken("fi_writemsg", unsafe { ((*(*endpoint).rma).writemsg)(endpoint, &message, flags) })
    }

    /// On one integer of `local.len` bytes. It is not taken if the provider lacks it.
    ///
    /// # Safety
    /// See [`Local`]. The buffer goes on past [`EXPECTED`].
    pub unsafe fn atomic(&self, Remote { peer, address, key }: Remote, op: AtomicOp, local: Local<'_>) -> Result<bool> {
        let datatype = match local.len {
            4 if self.limits.has_atomics => FI_UINT32,
            8 if self.limits.has_atomics => FI_UINT64,
            _ => return Ok(false),
        };
        let code = match op {
            AtomicOp::Read => FI_ATOMIC_READ,
            AtomicOp::Swap => FI_ATOMIC_WRITE,
            AtomicOp::Add => FI_SUM,
            AtomicOp::And => FI_BAND,
            AtomicOp::Or => FI_BOR,
            AtomicOp::Xor => FI_BXOR,
            AtomicOp::CompareAndSwap => FI_CSWAP,
        };
        let (endpoint, context, region, result) = (self.raw(), local.context.cast(), local.descriptor(), local.start);
        // SAFETY: the caller vouches for the memory, and the endpoint has this table since it has the capability.
        let status = unsafe {
            let (ops, operand, expected) = (&*(*endpoint).atomic, result.add(OPERAND), result.add(EXPECTED));
            let is_valid = if code == FI_CSWAP { ops.compwritevalid } else { ops.readwritevalid };
            if is_valid(endpoint, datatype, code, &mut 0) != 0 {
                return Ok(false);
            }
            if code == FI_CSWAP {
                (ops.compwrite)(
                    endpoint, operand, 1, region, expected, region, result, region, peer, address, key, datatype, code,
                    context,
                )
            } else {
                (ops.readwrite)(
                    endpoint, operand, 1, region, result, region, peer, address, key, datatype, code, context,
                )
            }
        };
        self.is_taken("fi_fetch_atomic", status)
    }
}

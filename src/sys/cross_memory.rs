//! Cross-memory attach: one copy, made by the kernel, between two processes.

use libc::{c_ulong, iovec, pid_t, ssize_t};

type Call = unsafe extern "C" fn(pid_t, *const iovec, c_ulong, *const iovec, c_ulong, c_ulong) -> ssize_t;

/// Says whether all the bytes were copied.
///
/// # Safety
/// `local` must be writable for `len` bytes.
pub unsafe fn read(pid: pid_t, remote: u64, local: *mut u8, len: usize) -> bool {
    // SAFETY: passed on from the caller.
    unsafe { copy(libc::process_vm_readv, pid, remote, local, len) }
}

/// Says whether all the bytes were copied.
///
/// # Safety
/// The other process must have offered `len` bytes at `remote` to be written.
pub unsafe fn write(pid: pid_t, remote: u64, local: *const u8, len: usize) -> bool {
    // SAFETY: passed on from the caller; the local side is only read.
    unsafe { copy(libc::process_vm_writev, pid, remote, local.cast_mut(), len) }
}

unsafe fn copy(call: Call, pid: pid_t, remote: u64, local: *mut u8, len: usize) -> bool {
    let mut done = 0;
    // One call moves less than 2 GiB.
    while done < len {
        let here = iovec { iov_base: local.wrapping_add(done).cast(), iov_len: len - done };
        let there = iovec { iov_base: (remote as usize + done) as *mut _, iov_len: len - done };
        // SAFETY: the kernel checks both ranges, and the caller vouches for the one that is written.
        match unsafe { call(pid, &here, 1, &there, 1, 0) } {
            ..=0 => return false,
            moved => done += moved as usize,
        }
    }
    true
}

//! Cross-memory attach: one copy, made by the kernel, between two processes.

use super::copy::{self, LINE};
use libc::{c_ulong, iovec, pid_t, ssize_t};

type Call = unsafe extern "C" fn(pid_t, *const iovec, c_ulong, *const iovec, c_ulong, c_ulong) -> ssize_t;

/// The C library keeps this much at hand, and does not map it anew.
const DETOUR: usize = 96 << 10;

/// Says whether all the bytes were copied.
///
/// # Safety
/// `local` must be writable for `len` bytes.
pub unsafe fn read(pid: pid_t, remote: u64, local: *mut u8, len: usize) -> bool {
    // SAFETY: passed on from the caller; a detour has room for its part.
    unsafe {
        if !copy::trips_strings(remote as usize, local.addr(), len) {
            return transfer(libc::process_vm_readv, pid, remote, local, len);
        }
        by_detour(remote, len, |detour, at, len| {
            let is_read = transfer(libc::process_vm_readv, pid, remote + at as u64, detour, len);
            is_read.then(|| copy::local(detour, local.add(at), len)).is_some()
        })
    }
}

/// Says whether all the bytes were copied.
///
/// # Safety
/// The other process must have offered `len` bytes at `remote` to be written.
pub unsafe fn write(pid: pid_t, remote: u64, local: *const u8, len: usize) -> bool {
    // SAFETY: passed on from the caller; the local side is only read, and a detour has room for its part.
    unsafe {
        if !copy::trips_strings(local.addr(), remote as usize, len) {
            return transfer(libc::process_vm_writev, pid, remote, local.cast_mut(), len);
        }
        by_detour(remote, len, |detour, at, len| {
            copy::local(local.add(at), detour, len);
            transfer(libc::process_vm_writev, pid, remote + at as u64, detour, len)
        })
    }
}

/// Hands `step` memory that lies in its lines as `remote` does, with the offset and length of each part in turn.
#[cold]
fn by_detour(remote: u64, len: usize, step: impl Fn(*mut u8, usize, usize) -> bool) -> bool {
    let mut room = Vec::<u8>::with_capacity(DETOUR.min(len) + LINE);
    let detour = room.as_mut_ptr().wrapping_add((remote as usize).wrapping_sub(room.as_ptr().addr()) % LINE);
    (0..len).step_by(DETOUR).all(|at| step(detour, at, DETOUR.min(len - at)))
}

unsafe fn transfer(call: Call, pid: pid_t, remote: u64, local: *mut u8, len: usize) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::caches::Caches;

    #[test]
    fn bytes_arrive_wherever_in_their_pages_they_lie() {
        Caches::Clusters.assume();
        let (pid, len) = (std::process::id() as pid_t, 2 * DETOUR + 777);
        let source: Vec<u8> = (0..len).map(|i| (i % 251) as u8 + 1).collect();
        for (skew, is_written) in [0, 1, 16, 31, 32, 4080].into_iter().flat_map(|skew| [(skew, false), (skew, true)]) {
            let mut got = vec![0u8; len + 8192];
            let start = source.as_ptr().addr().wrapping_sub(got.as_ptr().addr()) % 4096 + skew;
            let (from, to) = (source.as_ptr(), got[start..].as_mut_ptr());
            // SAFETY: both vectors have room.
            assert!(unsafe {
                if is_written { write(pid, to as u64, from, len) } else { read(pid, from as u64, to, len) }
            });
            assert_eq!(got[start..][..len], source);
            assert!(got[..start].iter().chain(&got[start + len..]).all(|&byte| byte == 0));
        }
    }
}

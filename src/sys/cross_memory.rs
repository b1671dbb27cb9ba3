//! Cross-memory attach: one copy, made by the kernel, between two processes.

use super::copy::{self, LINE};
use super::valgrind;
use libc::{c_ulong, iovec, pid_t, ssize_t};

type Call = unsafe extern "C" fn(pid_t, *const iovec, c_ulong, *const iovec, c_ulong, c_ulong) -> ssize_t;

/// The bounce buffer. The C library keeps this much at hand, and does not map it anew.
const BOUNCE: usize = 96 << 10;

/// Lets `launcher` and its descendants reach this process where Yama's `ptrace_scope` is 1.
pub fn open_to_descendants_of(launcher: pid_t) {
    // All processes descend from 1, and 0 stands for one in another namespace.
    if launcher > 1 {
        // SAFETY: it takes no pointer. It fails where there is no Yama, and so nothing to open.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, launcher as c_ulong, 0, 0, 0) };
    }
}

/// Says whether all the bytes were copied.
///
/// # Safety
/// `local` must be writable for `len` bytes.
pub unsafe fn read(pid: pid_t, remote: u64, local: *mut u8, len: usize) -> bool {
    // SAFETY: passed on from the caller.
    unsafe {
        match copy::is_slowly_aliased(remote as usize, local.addr(), len) {
            false => transfer(libc::process_vm_readv, pid, remote, local, len),
            true => read_by_bounce(pid, remote, local, len),
        }
    }
}

/// Says whether all the bytes were copied.
///
/// # Safety
/// The other process must have asked for `len` bytes to be written at `remote`.
pub unsafe fn write(pid: pid_t, remote: u64, local: *const u8, len: usize) -> bool {
    // SAFETY: passed on from the caller; the local side is only read.
    valgrind::unchecked(|| unsafe {
        match copy::is_slowly_aliased(local.addr(), remote as usize, len) {
            false => transfer(libc::process_vm_writev, pid, remote, local.cast_mut(), len),
            true => write_by_bounce(pid, remote, local, len),
        }
    })
}

unsafe fn read_by_bounce(pid: pid_t, remote: u64, local: *mut u8, len: usize) -> bool {
    // SAFETY: as for `read`; the bounce buffer has room for its part.
    by_bounce(remote, len, |bounce, at, len| unsafe {
        let is_read = transfer(libc::process_vm_readv, pid, remote + at as u64, bounce, len);
        is_read.then(|| copy::local(bounce, local.add(at), len)).is_some()
    })
}

unsafe fn write_by_bounce(pid: pid_t, remote: u64, local: *const u8, len: usize) -> bool {
    // SAFETY: as for `write`; the bounce buffer has room for its part.
    by_bounce(remote, len, |bounce, at, len| unsafe {
        copy::local(local.add(at), bounce, len);
        transfer(libc::process_vm_writev, pid, remote + at as u64, bounce, len)
    })
}

/// Hands `step` memory that lies in its lines as `remote` does, with the offset and length of each part in turn.
#[cold]
fn by_bounce(remote: u64, len: usize, step: impl Fn(*mut u8, usize, usize) -> bool) -> bool {
    let mut room = Vec::<u8>::with_capacity(BOUNCE.min(len) + LINE);
    let bounce = room.as_mut_ptr().wrapping_add((remote as usize).wrapping_sub(room.as_ptr().addr()) % LINE);
    (0..len).step_by(BOUNCE).all(|at| step(bounce, at, BOUNCE.min(len - at)))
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

    #[test]
    fn bytes_arrive_wherever_in_their_pages_they_lie() {
        let (pid, len) = (std::process::id() as pid_t, 2 * BOUNCE + 777);
        let source: Vec<u8> = (0..len).map(|i| (i % 251) as u8 + 1).collect();
        for (skew, is_written) in [0, 1, 16, 31, 32, 4080].into_iter().flat_map(|skew| [(skew, false), (skew, true)]) {
            let mut got = vec![0u8; len + 8192];
            let start = source.as_ptr().addr().wrapping_sub(got.as_ptr().addr()) % 4096 + skew;
            let (from, to) = (source.as_ptr(), got[start..].as_mut_ptr());
            // SAFETY: both vectors have room.
            assert!(unsafe {
                if is_written {
                    write_by_bounce(pid, to as u64, from, len)
                } else {
                    read_by_bounce(pid, from as u64, to, len)
                }
            });
            assert_eq!(got[start..][..len], source);
            assert!(got[..start].iter().chain(&got[start + len..]).all(|&byte| byte == 0));
        }
    }
}

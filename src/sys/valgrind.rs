//! Tells Valgrind's Memcheck about memory that other processes write, which it cannot see.
//!
//! A client request is a few instructions that do nothing on a real processor. The numbers are those of
//! `<valgrind/valgrind.h>` and `<valgrind/memcheck.h>`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, Once};

const RUNNING_ON_VALGRIND: usize = 0x1001;
const CHANGE_ERR_DISABLEMENT: usize = 0x1801;
const MAKE_MEM_NOACCESS: usize = 0x4d43_0000;
const MAKE_MEM_DEFINED: usize = 0x4d43_0002;
const MAKE_MEM_DEFINED_IF_ADDRESSABLE: usize = 0x4d43_000b;
const ENABLE_ADDR_ERROR_REPORTING_IN_RANGE: usize = 0x4d43_000d;
const DISABLE_ADDR_ERROR_REPORTING_IN_RANGE: usize = 0x4d43_000e;

/// The starts and lengths of what is [not tracked](stop_tracking).
static UNTRACKED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Gives 0 without Valgrind.
#[inline(always)]
fn request(code: usize, first: usize, second: usize) -> usize {
    let (words, mut answer) = ([code, first, second, 0, 0, 0], 0);
    // SAFETY: the rotations add up to whole turns, and Valgrind only reads the words.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &words, inout("rdx") answer, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61", "orr x10, x10, x10",
            in("x4") &words, inout("x3") answer, options(nostack),
        );
    }
    answer
}

pub fn is_running() -> bool {
    request(RUNNING_ON_VALGRIND, 0, 0) != 0
}

/// For a buffer that a peer may write directly.
#[inline]
pub fn mark_defined(start: *const u8, len: usize) {
    request(MAKE_MEM_DEFINED_IF_ADDRESSABLE, start.addr(), len);
}

/// As [`mark_defined`] for memory that is sure to be addressable, and many times as fast.
pub fn mark_all_defined(bytes: Range<usize>) {
    // Memcheck warns of a range of over 256 MiB.
    const PIECE: usize = 128 << 20;
    bytes.clone().step_by(PIECE).for_each(|start| _ = request(MAKE_MEM_DEFINED, start, PIECE.min(bytes.end - start)));
}

/// For a system call that passes the program's data to a peer. It may hold undefined bytes, as a struct's padding is.
#[inline(always)]
pub fn unchecked<T>(call: impl FnOnce() -> T) -> T {
    request(CHANGE_ERR_DISABLEMENT, 1, 0);
    let result = call();
    request(CHANGE_ERR_DISABLEMENT, -1isize as usize, 0);
    result
}

/// For shared memory, where the padding that this process stores would stay undefined when a peer writes over it.
/// Memcheck takes every load from inaccessible memory as defined, and here it is told not to report them.
pub fn stop_tracking(start: *const u8, len: usize) {
    static AT_EXIT: Once = Once::new();
    if !is_running() {
        return;
    }
    // SAFETY: the handler is a plain function of this library, which is never unloaded.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(resume_all_tracking) });
    UNTRACKED.lock().unwrap().insert(start.addr(), len);
    request(DISABLE_ADDR_ERROR_REPORTING_IN_RANGE, start.addr(), len);
    request(MAKE_MEM_NOACCESS, start.addr(), len);
}

/// Undoes [`stop_tracking`].
pub fn resume_tracking(start: *const u8) {
    if is_running() {
        UNTRACKED.lock().unwrap().remove_entry(&start.addr()).into_iter().for_each(track);
    }
}

/// Memcheck warns of any range that is still not tracked when the process ends.
pub extern "C" fn resume_all_tracking() {
    std::mem::take(&mut *UNTRACKED.lock().unwrap()).into_iter().for_each(track);
}

fn track((start, len): (usize, usize)) {
    request(MAKE_MEM_DEFINED, start, len);
    request(ENABLE_ADDR_ERROR_REPORTING_IN_RANGE, start, len);
}

/// For bytes that a system call is about to read. If they are [not tracked](stop_tracking), Memcheck reports that.
#[inline]
pub fn mark_accessible<T>(value: &T) {
    request(MAKE_MEM_DEFINED, std::ptr::from_ref(value).addr(), size_of::<T>());
}

//! Takes a backtrace when a signal is about to kill the process, and then lets it.
//!
//! Nothing here allocates, since the heap may be what is broken.

use super::interrupts::{action_of, restarting};
use super::loader;
use super::stack::{self, Continuation};
use nix::fcntl::OFlag;
use nix::sys::signal::Signal::{self, SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, sigaction, signal};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, alarm, getpid, gettid, pipe2, read};
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::{Mutex, OnceLock};

const FATAL: [Signal; 5] = [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT];
/// The handler's own, since the thread's may have overflowed. Only the pages that it touches take memory.
const STACK_SIZE: usize = 256 << 10;
/// Another thread may have held a lock that the unwinder needs.
const UNWIND_SECONDS: u32 = 2;

/// Where a backtrace goes. Neither method may allocate.
pub trait Reporter: Send {
    /// Zeros, to be filled with text: the signal's number, and then for each frame its address in hexadecimal, a
    /// space and the path of its object. A NUL ends each item.
    fn room(&mut self) -> &mut [u8];
    fn send(&self);
}

static REPORTER: OnceLock<(Pid, Mutex<Box<dyn Reporter>>)> = OnceLock::new();

/// Catches those of the fatal signals that the program has not claimed.
pub fn report_to(reporter: Box<dyn Reporter>) {
    REPORTER.get_or_init(|| (getpid(), Mutex::new(reporter)));
    let action = SigAction::new(SigHandler::SigAction(handle), SaFlags::SA_ONSTACK, SigSet::all());
    for fatal in FATAL.into_iter().filter(|&fatal| is_unclaimed(fatal)) {
        // SAFETY: the handler calls only what is safe in one.
        _ = unsafe { sigaction(fatal, &action) };
    }
    // SAFETY: the first call only reads the setting, and the second gives memory that is never unmapped.
    unsafe {
        let mut old: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut old);
        if old.ss_flags & libc::SS_DISABLE != 0
            && let Ok(stack) = memmap2::MmapMut::map_anon(STACK_SIZE)
        {
            let ss_sp = std::mem::ManuallyDrop::new(stack).as_mut_ptr().cast();
            libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size: STACK_SIZE }, std::ptr::null_mut());
        }
    }
}

fn is_unclaimed(signal: Signal) -> bool {
    action_of(signal as c_int).sa_sigaction == libc::SIG_DFL
}

extern "C" fn handle(number: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // A forked child is no rank. The lock is kept, so that a second thread to crash waits here for the end.
    if let Some((_, reporter)) = REPORTER.get().filter(|(pid, _)| *pid == getpid())
        && let Ok(mut reporter) = reporter.lock()
    {
        if take_backtrace(number, reporter.room()).is_ok() {
            reporter.send();
        }
        std::mem::forget(reporter);
    }
    // SAFETY: the same signal is queued again, and kills the process where it was when this handler returns.
    unsafe {
        libc::signal(number, libc::SIG_DFL);
        if libc::syscall(libc::SYS_rt_tgsigqueueinfo, getpid().as_raw(), gettid().as_raw(), number, info) != 0 {
            libc::raise(number);
        }
    }
}

/// A child does the unwinding. A corrupt stack may crash the unwinder, which must not change how this process dies.
fn take_backtrace(number: c_int, mut room: &mut [u8]) -> nix::Result<()> {
    let (from_child, to_parent) = pipe2(OFlag::O_CLOEXEC)?;
    // SAFETY: it is `fork`, without the C library's locks and handlers, and without SIGCHLD.
    let child = nix::errno::Errno::result(unsafe { libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) })?;
    if child == 0 {
        drop(from_child);
        unwind_and_exit(number, to_parent.into());
    }
    drop(to_parent);
    while let Ok(count @ 1..) = restarting(|| read(&from_child, room)) {
        room = &mut room[count..];
    }
    drop(from_child);
    waitpid(Pid::from_raw(child as i32), Some(WaitPidFlag::__WALL)).map(drop)
}

fn unwind_and_exit(number: c_int, output: File) -> ! {
    _ = nix::sys::prctl::set_dumpable(false);
    for fatal in FATAL.into_iter().chain([SIGALRM]) {
        // SAFETY: the default action is no function.
        _ = unsafe { signal(fatal, SigHandler::SigDfl) };
    }
    _ = SigSet::from(SIGALRM).thread_unblock();
    alarm::set(UNWIND_SECONDS);
    _ = write!(&output, "{number}\0");
    let mut has_left_handler = false;
    stack::find_frame(|Continuation { address, is_interrupted, .. }| {
        has_left_handler |= is_interrupted;
        // A return address may belong to the next line already.
        let address = if is_interrupted { address } else { address.wrapping_sub(1) };
        let write = |path: &[u8], address: usize| {
            write!(&output, "{address:x} ")?;
            (&output).write_all(path)?;
            (&output).write_all(b"\0")
        };
        has_left_handler.then(|| loader::with_object_at(address, write)?.err())?
    });
    // SAFETY: the child skips the program's exit handlers.
    unsafe { libc::_exit(0) }
}

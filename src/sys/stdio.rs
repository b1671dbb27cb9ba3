//! The C library's buffered streams, which belong to the program.

use nix::sys::stat::fstat;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

/// Makes `stdout` write each line as it is finished, as on a terminal, so that a crash loses none.
/// A stream that the program has made unbuffered stays so.
pub fn write_by_lines() {
    const SIZE: usize = 8192;
    /// Kept here too, or valgrind would call it a leak.
    #[used]
    static mut BUFFER: *mut libc::c_char = std::ptr::null_mut();
    // SAFETY: this runs once. glibc flushes a stream before it changes its buffer, and the new one is never freed.
    unsafe {
        if __fbufsize(stdout) != 1 {
            BUFFER = libc::malloc(SIZE).cast();
            libc::setvbuf(stdout, BUFFER, libc::_IOLBF, SIZE);
        }
    }
}

/// Flushes all streams. The program's last words are often still in one.
pub fn flush() {
    // SAFETY: it has no precondition.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Writes a line to the standard error in one piece, so that it does not mix with other ranks' lines.
pub fn complain(line: &str) {
    // There is nowhere left to report a failure to.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Gives a launcher up to a second to read what was written to it. Told to end the job, it may not look again.
pub fn await_reading() {
    let start = Instant::now();
    let is_pending = || has_unread(std::io::stdout().as_fd()) || has_unread(std::io::stderr().as_fd());
    while is_pending() && start.elapsed() < Duration::from_secs(1) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn has_unread(stream: BorrowedFd<'_>) -> bool {
    let is_pipe = fstat(stream).is_ok_and(|status| status.st_mode & libc::S_IFMT == libc::S_IFIFO);
    let mut unread: libc::c_int = 0;
    // SAFETY: this request writes one int.
    is_pipe && unsafe { libc::ioctl(stream.as_raw_fd(), libc::FIONREAD, &mut unread) } == 0 && unread > 0
}

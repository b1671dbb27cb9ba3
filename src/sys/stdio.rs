//! The C library's buffered streams, which belong to the program.

use std::io::Write;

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

//! Bytes in a row of a file, and their place in memory.

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub at: u64,
    pub start: *mut u8,
    pub len: usize,
}

impl Run {
    pub fn end(&self) -> u64 {
        self.at + self.len as u64
    }
}

//! What `src/capi` needs to know of this ABI: its constants and the layout of a status.

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    pub received: Received,
    pub source: i32,
    pub tag: i32,
    pub error: i32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Received {
    low_bytes: u32,
    /// Bit 0 says cancelled.
    high_bytes: u32,
}

impl Received {
    pub fn new(bytes: usize, cancelled: bool) -> Received {
        Received { low_bytes: bytes as u32, high_bytes: (bytes >> 32 << 1) as u32 | u32::from(cancelled) }
    }

    pub fn bytes_and_cancelled(self) -> (usize, bool) {
        (self.low_bytes as usize | (self.high_bytes as usize) >> 1 << 32, self.high_bytes & 1 != 0)
    }
}

//! What `src/capi` needs to know of this ABI: its constants and the layout of a status.

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    pub received: Received,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Received {
    cancelled: i32,
    bytes: usize,
}

impl Received {
    pub fn new(bytes: usize, cancelled: bool) -> Received {
        Received { cancelled: cancelled.into(), bytes }
    }

    pub fn bytes_and_cancelled(self) -> (usize, bool) {
        (self.bytes, self.cancelled != 0)
    }
}

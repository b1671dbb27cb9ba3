//! The hidden part of a status as Open MPI lays it out. The standard ABI leaves its own open, so it has the same.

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

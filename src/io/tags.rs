//! The tags on a file's own communicator.

pub const ADVANCE_POINTER: i32 = 0;
pub const POINTER_WAS: i32 = 1;
pub const LOCK: i32 = 2;
pub const LOCK_GRANTED: i32 = 3;

/// Collective accesses may overlap in time, so each has a tag of its own.
pub fn of_collective(number: u32) -> i32 {
    LOCK_GRANTED + 1 + (number % (1 << 30)) as i32
}

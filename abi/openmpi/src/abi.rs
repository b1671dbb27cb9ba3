//! What `src/capi` needs to know of this ABI: its constants and the layout of a status.

#[path = "../../received.rs"]
mod received;

pub use received::Received;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    pub received: Received,
}

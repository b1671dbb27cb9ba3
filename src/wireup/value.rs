//! A Rust value in a launcher's key-value store. It starts with the build that wrote it, as layouts differ.

use super::frame;
use super::protocol::{BUILD, check_build};
use crate::error;
use crate::error::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    [frame::encode(&BUILD), frame::encode(value)].concat()
}

/// `rank` has published the bytes under `key`.
pub fn decode<T: DeserializeOwned>(mut bytes: Vec<u8>, rank: u32, key: &str) -> Result<T> {
    let damaged = || error!(Other, "the launcher has damaged the {key} of rank {rank}");
    let build: String = frame::take(&mut bytes).ok().flatten().ok_or_else(damaged)?;
    check_build(&build, format_args!("rank {rank}"))?;
    frame::take(&mut bytes).ok().flatten().ok_or_else(damaged)
}

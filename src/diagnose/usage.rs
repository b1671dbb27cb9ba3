//! What a rank has counted for `mpiexec --profile`.

use super::labels::Call;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

#[derive(Default, Serialize, Deserialize)]
pub struct Profile {
    pub host: String,
    pub time: Duration,
    pub calls: BTreeMap<String, Totals>,
    pub call_sites: BTreeMap<Call, Totals>,
    /// By name and size.
    pub comms: BTreeMap<(String, u32), Totals>,
    /// Messages, by the number of bits in their length.
    pub sizes: BTreeMap<(Traffic, u32), u64>,
    /// By sender and receiver.
    pub traffic: BTreeMap<(Traffic, u32, u32), Volume>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Traffic {
    PointToPoint,
    Collective,
    OneSided,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Totals {
    pub count: u64,
    pub bytes: u64,
    pub time: Duration,
    /// The part of the time in which there was nothing to do.
    pub waiting: Duration,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Volume {
    pub messages: u64,
    pub bytes: u64,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, more: Totals) {
        self.count += more.count;
        self.bytes += more.bytes;
        self.time += more.time;
        self.waiting += more.waiting;
    }
}

impl AddAssign for Volume {
    fn add_assign(&mut self, more: Volume) {
        self.messages += more.messages;
        self.bytes += more.bytes;
    }
}

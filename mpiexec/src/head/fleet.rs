//! All the hosts that run ranks for us.

use crate::host::Host;
use crate::orders::{Event, Order};
use crate::readiness::{Interests, Ready};
use anyhow::Result;

/// A host's number in the fleet.
pub type Machine = usize;

pub const LOCAL: Machine = 0;

pub struct Fleet {
    local: Host,
}

impl Fleet {
    pub fn new() -> Result<Fleet> {
        Ok(Fleet { local: Host::new()? })
    }

    pub fn send(&mut self, _machine: Machine, order: Order) {
        self.local.obey(order);
    }

    pub fn signal(&mut self, job: Option<u32>, signal: nix::sys::signal::Signal) {
        self.local.obey(Order::Signal { job, signal: signal as i32 });
    }

    pub fn watch<'a>(&'a self, interests: &mut Interests<'a>, wants_output: bool) {
        self.local.watch(interests, wants_output);
    }

    pub fn attend(&mut self, ready: &Ready) -> Result<()> {
        self.local.attend(ready)
    }

    pub fn take_events(&mut self) -> Vec<(Machine, Event)> {
        self.local.take_events().into_iter().map(|event| (LOCAL, event)).collect()
    }

    /// For messages: where a rank runs, if there is any doubt.
    pub fn whereabouts(&self, _machine: Machine) -> String {
        String::new()
    }
}

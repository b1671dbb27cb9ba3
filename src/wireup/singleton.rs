//! A program that was started without a launcher is a job of one rank.

use super::launcher::{Launcher, Membership};
use super::layout::Layout;
use super::protocol::{Description, Place, new_host_memory};
use crate::error;
use crate::error::{Doing, Result};
use crate::sys::{cpus, stdio};
use std::collections::BTreeMap;
use std::sync::Mutex;

#[derive(Default)]
pub struct Singleton {
    published: Mutex<BTreeMap<String, Vec<u8>>>,
}

pub fn join() -> Result<Membership> {
    let description =
        Description::new(Layout::new(&[()], None), cpus::usable() as u32).doing("drawing the job's secret")?;
    Ok(Membership { description, place: Place::default(), memory: new_host_memory().doing("creating shared memory")? })
}

impl Launcher for Singleton {
    fn publish(&self, key: &str, value: &[u8]) -> Result<()> {
        self.published.lock().unwrap().insert(key.into(), value.into());
        Ok(())
    }

    fn fence(&self) -> Result<()> {
        Ok(())
    }

    fn lookup(&self, _rank: u32, key: &str) -> Result<Vec<u8>> {
        self.published.lock().unwrap().get(key).cloned().ok_or_else(|| error!(Intern, "{key} was never published"))
    }

    fn set_active(&self, _active: bool) -> Result<()> {
        Ok(())
    }

    fn abort(&self, _code: i32, message: &str) {
        stdio::complain(message);
    }
}

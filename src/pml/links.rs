//! Connections to the processes of other jobs.

use super::Pml;
use crate::btl::Links;
use crate::error;
use crate::error::Result;
use crate::group::{Proc, ProcName};

impl Pml {
    pub fn links<T>(&self, act: impl FnOnce(&mut dyn Links) -> T) -> T {
        self.endpoint.borrow_mut().router.with_links(act)
    }

    /// What a process of another job passes to [`Pml::add_peer`], to reach `proc`.
    pub fn address_of(&self, proc: Proc) -> Result<Vec<u8>> {
        Ok([&self.process.host_of(proc).to_le_bytes()[..], &self.links(|links| links.address_of(proc))?].concat())
    }

    pub fn add_peer(&self, name: ProcName, address: &[u8]) -> Result<Proc> {
        let proc = self.process.proc_of(name);
        if name.job != self.process.job_id() {
            let (host, address) =
                address.split_first_chunk().ok_or_else(|| error!(Port, "a peer's address is cut short"))?;
            self.process.set_host(proc, u64::from_le_bytes(*host));
            self.links(|links| links.add_peer(proc, name, address))?;
        }
        Ok(proc)
    }

    /// Tells other jobs that this process is about to exit, and waits for those that it depends on to say so too.
    pub fn announce_exit(&self) {
        self.wait_until(|| self.links(|links| links.announce_exit()).then_some(()));
    }
}

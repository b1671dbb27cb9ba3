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

    /// What a process of another job passes to [`Pml::introduce`], to reach `proc`.
    pub fn card(&self, proc: Proc) -> Result<Vec<u8>> {
        Ok([&self.process.host_of(proc).to_le_bytes()[..], &self.links(|links| links.card(proc))?].concat())
    }

    pub fn introduce(&self, name: ProcName, card: &[u8]) -> Result<Proc> {
        let proc = self.process.proc_of(name);
        if name.job != self.process.job_id() {
            let (host, card) = card.split_first_chunk().ok_or_else(|| error!(Port, "a peer's address is cut short"))?;
            self.process.set_host(proc, u64::from_le_bytes(*host));
            self.links(|links| links.introduce(proc, name, card))?;
        }
        Ok(proc)
    }

    /// Tells other jobs that this process is about to exit, and waits for those that it depends on to say so too.
    pub fn take_leave(&self) {
        self.wait_until(|| self.links(|links| links.take_leave()).then_some(()));
    }
}

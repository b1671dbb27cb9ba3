//! The name service. A name is known to all jobs of one `mpiexec`, and to the user's other jobs on this machine.

use super::name_server;
use crate::error::Result;
use crate::wireup::Job;
use crate::{ensure, error};
use std::ffi::{OsStr, OsString};

pub struct Names {
    job: &'static Job,
}

impl Names {
    pub fn new(job: &'static Job) -> Names {
        Names { job }
    }

    /// Unrelated jobs of `mpiexec` may use the same name. Each finds its own, and other jobs find the first.
    pub fn publish(&self, service: &OsStr, port: &OsStr) -> Result<()> {
        if self.job.has_mpiexec() {
            self.job.publish_name(service, port)?;
        }
        let is_served =
            name_server::publish(service, port).inspect_err(|_| _ = self.job.unpublish_name(service, port))?;
        ensure!(is_served || self.job.has_mpiexec(), Service, "service_name {service:?} is already published");
        Ok(())
    }

    pub fn unpublish(&self, service: &OsStr, port: &OsStr) -> Result<()> {
        if self.job.has_mpiexec() {
            self.job.unpublish_name(service, port)?;
        }
        let was_served = name_server::unpublish(service, port);
        ensure!(
            was_served || self.job.has_mpiexec(),
            Service,
            "service_name {service:?} is not published with this port"
        );
        Ok(())
    }

    pub fn lookup(&self, service: &OsStr) -> Result<OsString> {
        let found = self.job.lookup_name(service).ok().or_else(|| name_server::lookup(service));
        found.ok_or_else(|| error!(Name, "service_name {service:?} is not published"))
    }
}

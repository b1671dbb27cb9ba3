//! A communicator that spans jobs connects them: while it lives, the loss of a member ends this job too.

use crate::group::Proc;
use crate::pml::Pml;
use std::collections::BTreeSet;
use std::sync::OnceLock;

/// Is told the ids of a communicator's other jobs: with `true` when it is made, and with `false` when it is gone.
pub static CONNECTION_OBSERVER: OnceLock<fn(Vec<u64>, bool)> = OnceLock::new();

pub struct ConnectedJobs {
    pml: &'static Pml,
    others: Vec<Proc>,
}

impl ConnectedJobs {
    #[cold]
    pub fn new(pml: &'static Pml, members: impl Iterator<Item = Proc>) -> Box<ConnectedJobs> {
        let others = members.filter(|member| member.0 >= pml.process.job_size());
        let jobs = Box::new(ConnectedJobs {
            pml,
            others: others.inspect(|&other| pml.links(|links| links.depend_on(other))).collect(),
        });
        jobs.report(true);
        jobs
    }

    fn report(&self, is_connected: bool) {
        if let Some(observe) = CONNECTION_OBSERVER.get() {
            let jobs: BTreeSet<u64> = self.others.iter().map(|&other| self.pml.process.name_of(other).job).collect();
            observe(jobs.into_iter().collect(), is_connected);
        }
    }
}

impl Drop for ConnectedJobs {
    fn drop(&mut self) {
        self.others.iter().for_each(|&other| self.pml.links(|links| links.release(other)));
        self.report(false);
    }
}

//! A communicator that spans jobs ties them together: while it lives, the loss of a member ends this job too.

use crate::group::Proc;
use crate::pml::Pml;
use std::collections::BTreeSet;
use std::sync::OnceLock;

/// Is told the ids of a communicator's other jobs: with `true` when it is made, and with `false` when it is gone.
pub static CONNECTION_OBSERVER: OnceLock<fn(Vec<u64>, bool)> = OnceLock::new();

pub struct Ties {
    pml: &'static Pml,
    others: Vec<Proc>,
}

impl Ties {
    #[cold]
    pub fn new(pml: &'static Pml, members: impl Iterator<Item = Proc>) -> Box<Ties> {
        let others = members.filter(|member| member.0 >= pml.job_size());
        let ties = Box::new(Ties {
            pml,
            others: others.inspect(|&other| pml.links(|links| links.depend_on(other))).collect(),
        });
        ties.report(true);
        ties
    }

    fn report(&self, is_connected: bool) {
        if let Some(observe) = CONNECTION_OBSERVER.get() {
            let jobs: BTreeSet<u64> = self.others.iter().map(|&other| self.pml.name_of(other).job).collect();
            observe(jobs.into_iter().collect(), is_connected);
        }
    }
}

impl Drop for Ties {
    fn drop(&mut self) {
        self.others.iter().for_each(|&other| self.pml.links(|links| links.dismiss(other)));
        self.report(false);
    }
}

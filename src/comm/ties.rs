//! A communicator that spans jobs ties them together: while it lives, the loss of a member ends this job too.

use crate::group::Proc;
use crate::pml::Pml;

pub struct Ties {
    pml: &'static Pml,
    others: Vec<Proc>,
}

impl Ties {
    #[cold]
    pub fn new(pml: &'static Pml, members: impl Iterator<Item = Proc>) -> Box<Ties> {
        let others = members.filter(|member| member.0 >= pml.job_size());
        Box::new(Ties { pml, others: others.inspect(|&other| pml.depend_on(other)).collect() })
    }
}

impl Drop for Ties {
    fn drop(&mut self) {
        self.others.iter().for_each(|&other| self.pml.dismiss(other));
    }
}

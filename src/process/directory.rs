//! The names and hosts of processes, those of other jobs included.

use crate::group::{Proc, ProcName};
use std::collections::HashMap;

pub struct Directory {
    job: u64,
    job_size: u32,
    host_of_rank: Box<dyn Fn(u32) -> u32>,
    /// The name and host of each process past our job's ranks.
    foreign: Vec<(ProcName, u64)>,
    by_name: HashMap<ProcName, Proc>,
}

impl Directory {
    pub fn new(job: u64, job_size: u32, host_of_rank: Box<dyn Fn(u32) -> u32>) -> Directory {
        Directory { job, job_size, host_of_rank, foreign: Vec::new(), by_name: HashMap::new() }
    }

    pub fn name_of(&self, proc: Proc) -> ProcName {
        match proc.0.checked_sub(self.job_size) {
            None => ProcName { job: self.job, rank: proc.0 },
            Some(index) => self.foreign[index as usize].0,
        }
    }

    /// Jobs share no memory, so each counts as having hosts of its own.
    pub fn host_of(&self, proc: Proc) -> u64 {
        match proc.0.checked_sub(self.job_size) {
            None => self.job.wrapping_add((self.host_of_rank)(proc.0).into()),
            Some(index) => self.foreign[index as usize].1,
        }
    }

    pub fn set_host(&mut self, foreign: Proc, host: u64) {
        self.foreign[(foreign.0 - self.job_size) as usize].1 = host;
    }

    pub fn proc_of(&mut self, name: ProcName) -> Proc {
        if name.job == self.job {
            return Proc(name.rank);
        }
        *self.by_name.entry(name).or_insert_with(|| {
            self.foreign.push((name, name.job));
            Proc(self.job_size + self.foreign.len() as u32 - 1)
        })
    }
}

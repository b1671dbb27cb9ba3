//! Finds reliance on buffering, without changing how the program runs.
//!
//! The job is played again as the strictest library would run it: a send, a receive or a collective returns only once
//! its partners have started theirs. A cycle of such waits is a deadlock that only buffering has prevented.

use super::finding::Finding;
use crate::diagnose::cycle;
use starling::diagnose::labels::Call;
use starling::diagnose::records::Step;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::Rc;

const CHANGES_BETWEEN_RUNS: usize = 4096;
/// A rank is let past an operation that has no partner yet, once it is this many waits behind.
const LONGEST_LAG: usize = 1 << 16;

/// A rank, and one of its steps.
type Operation = (u32, Step);

#[derive(Default)]
pub struct Replay {
    /// For each rank that is held up, the waits that it has yet to pass.
    waits: BTreeMap<u32, VecDeque<Wait>>,
    /// Operations whose partners are not known yet.
    open: HashSet<Operation>,
    /// An operation that is neither here nor open holds nobody up.
    partners: HashMap<Operation, Rc<[Operation]>>,
    changes: usize,
}

struct Wait {
    at: Step,
    on: Step,
    call: Call,
}

impl Replay {
    pub fn open(&mut self, operation: Operation) {
        self.open.insert(operation);
    }

    pub fn forget(&mut self, operation: Operation) {
        self.open.remove(&operation);
    }

    pub fn join(&mut self, operations: Rc<[Operation]>) {
        for &operation in operations.iter() {
            self.open.remove(&operation);
            self.partners.insert(operation, operations.clone());
        }
        self.changes += operations.len();
    }

    pub fn waited(&mut self, rank: u32, at: Step, on: Step, call: Call) {
        self.waits.entry(rank).or_default().push_back(Wait { at, on, call });
        self.changes += 1;
    }

    /// Runs only now and then, since a run looks at everything.
    pub fn keep_up(&mut self) -> Vec<Finding> {
        if self.changes >= CHANGES_BETWEEN_RUNS.max(self.partners.len() / 2) { self.run() } else { Vec::new() }
    }

    /// Plays as far as the records go.
    pub fn run(&mut self) -> Vec<Finding> {
        let mut findings = Vec::new();
        loop {
            while self.advance_all() {}
            let waits_for = self.waits.keys().map(|&rank| (rank, self.laggards(rank).collect())).collect();
            let Some(cycle) = cycle::find(&waits_for) else { break };
            findings.push(self.describe(&cycle));
            cycle.into_iter().for_each(|rank| self.pass(rank));
        }
        let mut partners = std::mem::take(&mut self.partners);
        partners.retain(|_, partners| !partners.iter().all(|&partner| self.has_started(partner)));
        (self.partners, self.changes) = (partners, 0);
        findings
    }

    fn has_started(&self, (rank, step): Operation) -> bool {
        self.waits.get(&rank).is_none_or(|waits| waits[0].at >= step)
    }

    /// The partners that a rank's next wait lacks.
    fn laggards(&self, rank: u32) -> impl Iterator<Item = u32> {
        let partners = self.partners.get(&(rank, self.waits[&rank][0].on)).map_or(&[][..], |partners| partners);
        partners.iter().filter(|&&partner| !self.has_started(partner)).map(|&(rank, _)| rank)
    }

    /// Says whether any rank has moved.
    fn advance_all(&mut self) -> bool {
        let mut has_moved = false;
        for rank in Vec::from_iter(self.waits.keys().copied()) {
            has_moved |= self.advance(rank);
        }
        has_moved
    }

    /// Says whether the rank has passed any wait.
    fn advance(&mut self, rank: u32) -> bool {
        let mut has_moved = false;
        while let Some(waits) = self.waits.get(&rank)
            && (waits.len() > LONGEST_LAG || !self.open.contains(&(rank, waits[0].on)))
            && self.laggards(rank).next().is_none()
        {
            self.pass(rank);
            has_moved = true;
        }
        has_moved
    }

    fn pass(&mut self, rank: u32) {
        let waits = self.waits.get_mut(&rank).expect("the rank is held up");
        waits.pop_front();
        if waits.is_empty() {
            self.waits.remove(&rank);
        }
    }

    fn describe(&self, cycle: &[u32]) -> Finding {
        let finding = Finding::new("the program relies on buffering: without it, these calls deadlock");
        cycle.iter().zip(cycle.iter().cycle().skip(1)).fold(finding, |finding, (&rank, next)| {
            finding.with(rank, self.waits[&rank][0].call.clone(), format!("may wait for rank {next}"))
        })
    }
}

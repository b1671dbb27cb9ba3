//! The hints of a window.

use super::Window;
use crate::comm::MemoryKinds;
use crate::error::Result;
use crate::object::Info;

pub(super) const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
const NO_LOCKS: &str = "no_locks";

type IsValid = fn(&str) -> bool;

/// The key, its default and its values. Promises that gain nothing here are kept only to be reported.
const CHANGEABLE: [(&str, &str, IsValid); 6] = [
    (NO_LOCKS, "false", is_boolean),
    ("same_size", "false", is_boolean),
    ("same_disp_unit", "false", is_boolean),
    ("accumulate_ordering", "rar,raw,war,waw", is_ordering),
    ("accumulate_ops", "same_op_no_op", |value| matches!(value, "same_op" | "same_op_no_op")),
    ("mpi_accumulate_granularity", "0", |value| value.parse::<usize>().is_ok()),
];

fn is_boolean(value: &str) -> bool {
    value.parse::<bool>().is_ok()
}

fn is_ordering(value: &str) -> bool {
    value == "none" || value.split(',').all(|order| matches!(order.trim(), "rar" | "raw" | "war" | "waw"))
}

impl Window {
    /// Hints that are not given keep their values.
    pub fn set_hints(&self, given: &Info) -> Result<()> {
        let mut hints = self.hints.borrow_mut();
        for (key, _, is_valid) in CHANGEABLE {
            if let Some(value) = given.get(key).map(str::trim).filter(|value| is_valid(value)) {
                hints.set(key, value);
            }
        }
        MemoryKinds::accept_assertion(given, &mut hints);

        // An active target is inside the library when it is needed; a passive one may be computing.
        let is_passive_target = self.needs_messages && hints.parsed(NO_LOCKS) != Some(true);
        self.background.replace(is_passive_target.then(|| self.comm.pml().start_helper()).transpose()?);
        Ok(())
    }

    pub fn hints(&self) -> Info {
        let mut hints: Info = CHANGEABLE.into_iter().map(|(key, default, _)| (key, default)).collect();
        hints.update(&self.comm.memory_kinds().as_hint());
        hints.update(&self.hints.borrow());
        hints
    }
}

//! The hints of a communicator.

use super::Comm;
use super::memory_kinds::MemoryKinds;
use crate::object::Info;

/// Promises of the program. They are kept and reported; matching is no slower without them.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

impl Comm {
    /// Hints that are not given keep their values.
    pub fn set_hints(&self, given: &Info) {
        if given.is_empty() {
            return;
        }
        let mut hints = self.hints.borrow_mut();
        for key in ASSERTIONS {
            if let Some(value) = given.parsed::<bool>(key) {
                hints.set(key, value);
            }
        }
        MemoryKinds::accept_assertion(given, &mut hints);
    }

    pub fn hints(&self) -> Info {
        let mut hints: Info = ASSERTIONS.into_iter().map(|key| (key, false)).collect();
        hints.update(&self.memory_kinds().as_hint());
        self.hints.read(|given| hints.update(given));
        hints
    }

    /// The kinds of memory that the program may use with this communicator and what it makes from it.
    pub fn memory_kinds(&self) -> MemoryKinds {
        self.session.as_ref().map_or_else(MemoryKinds::default, |session| session.memory_kinds.clone())
    }
}

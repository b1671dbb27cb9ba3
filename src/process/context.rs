//! Context ids, which keep the messages of communicators apart.

/// A space of messages. Ids are even, and below 2^63 from their job's first, so each has two variants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context(pub u64);

impl Context {
    /// For the library's traffic among processes that have no communicator yet, and agree on nothing but a hash.
    pub fn derived(hash: u64) -> Context {
        Context(hash).internal()
    }

    /// The variant for the library's own traffic.
    #[inline]
    pub fn internal(self) -> Context {
        Context(self.0 | 1)
    }

    pub fn is_internal(self) -> bool {
        self == self.internal()
    }

    /// The variant in which partitioned sends and receives find each other.
    pub fn partitioned(self) -> Context {
        Context(self.0 ^ 1 << 63)
    }

    /// The id `n` places on in a block.
    #[inline]
    pub fn nth(self, n: u64) -> Context {
        Context(self.0.wrapping_add(2 * n))
    }
}

//! The best ways to pass data between cores, for each kind of caches. All lengths are in bytes.

use std::ops::Range;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const NEVER: usize = usize::MAX;
pub const LINE: usize = 64;
/// The longest payload that fits a slot, and that is copied with no call.
pub const SHORT: usize = 32;
/// The longest payload that can run on from its slot over the next.
pub const WIDE: usize = SHORT + LINE;

pub struct Tuning {
    /// All cores are equally far apart, the shared cache is hardly faster than memory, and a core keeps few lines in
    /// flight unless it is told to fetch ahead. So data should stay in a core's own cache.
    pub is_mesh: bool,
    pub strings: Strings,
    /// A message this long cannot stay in the caches beside its source, so its destination is not worth fetching.
    pub least_streamed: usize,
    /// On a mesh, a ring has to stay in the caches of its two cores.
    pub largest_ring: usize,
    /// A payload may fill its slot, or also run over the next.
    pub longest_in_slots: usize,
    /// A receive with up to this much room watches the lines of its payload as well as its slot.
    pub most_anticipated: usize,
    /// The same for a payload on a cell, if its last ones tell which that will be.
    pub most_anticipated_on_cell: usize,
    /// So much of a payload on a cell is asked for at once, before its frame is looked at.
    pub fetched_from_cell: usize,
    /// The cores ignore a prefetch of a line that they share, so a producer takes slots back by writing to them.
    pub claims_slots: bool,
    /// Whether a message that fits a cell does best as one frame on one.
    pub fills_one_cell: bool,
    /// One-way messages of several frames that go on cells between near cores.
    pub one_way_on_cells: Range<usize>,
    /// Programs mostly write and read their buffers upwards, so the end of one that has just been written is still in
    /// the core's own cache, and the start is what is read first. A message up to this long is sent from its end.
    pub most_sent_backwards: usize,
    /// The longest message that a rank in a collective stays to copy without asking.
    pub most_eager_in_collective: usize,
    pub kernel_copies: KernelCopies,
    /// What holds instead for a receive on huge pages, which are quick to pin. Far cores gain most, as their ring goes
    /// by way of memory.
    pub kernel_copies_on_huge_pages: Option<KernelCopies>,
    /// Among ranks that share cores, two copies through a ring beat the kernel's one while all their rings together
    /// hold no more than this, which stays in the shared cache.
    pub crowd_in_rings: usize,
    /// The segments in which two ranks reduce a vector. They stay in the shared cache, or in those of the two cores.
    pub pair_segment: usize,
    /// The same for more ranks. Short ones gain less than the further barriers cost, unless the caches are small.
    pub staged_segment: usize,
    /// Once the vectors of ranks that share cores come to this, their stages have left the caches.
    pub least_cold_vectors: usize,
}

/// The messages that the kernel does best to copy, although both ranks are there to copy through a ring.
pub struct KernelCopies {
    /// Two idle cores have it copy a part each. On a mesh that pays once the data has left their own caches.
    pub by_both: Range<usize>,
    /// The same in a collective, which mostly has one buffer where a program has two.
    pub by_both_in_collective: Range<usize>,
    /// It copies for a receiver who is sending one too. Each core then copies once and not twice.
    pub in_exchange: Range<usize>,
}

impl KernelCopies {
    const fn upwards_of(least: usize) -> KernelCopies {
        KernelCopies { by_both: least..NEVER, by_both_in_collective: least..NEVER, in_exchange: least..NEVER }
    }

    #[inline]
    pub fn is_by_both(&self, len: usize, is_in_collective: bool) -> bool {
        if is_in_collective { &self.by_both_in_collective } else { &self.by_both }.contains(&len)
    }
}

/// How string instructions, which the kernel and the C library use, copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strings {
    Ordinary,
    /// They take fifteen times as long if the destination is a few bytes further into its page than the source.
    EasilyTripped,
    /// They write whole lines without fetching them from another core.
    Unfetching,
}

impl Tuning {
    /// AMD's Zen 3, and whatever is unknown. Cores may be near or far, and near ones share a fast cache.
    pub const CLUSTERS: Tuning = Tuning {
        is_mesh: false,
        strings: Strings::EasilyTripped,
        least_streamed: 32 * MIB,
        largest_ring: MIB,
        longest_in_slots: WIDE,
        most_anticipated: WIDE,
        most_anticipated_on_cell: 512,
        fetched_from_cell: 2 * KIB,
        claims_slots: false,
        fills_one_cell: true,
        // No cell comes back before the message is over, and two ranks have only so many.
        one_way_on_cells: 0..MIB + 1,
        most_sent_backwards: 2 * MIB,
        most_eager_in_collective: 768 * KIB,
        kernel_copies: KernelCopies::upwards_of(NEVER),
        kernel_copies_on_huge_pages: Some(KernelCopies::upwards_of(8 * MIB)),
        crowd_in_rings: 10 * MIB,
        pair_segment: 512 * KIB,
        staged_segment: MIB,
        least_cold_vectors: NEVER,
    };

    pub const ZEN_4: Tuning = Tuning { claims_slots: true, ..Tuning::CLUSTERS };

    /// Zen 1 and 2, whose clusters have 8 or 16 MiB of cache.
    pub const SMALL_CLUSTERS: Tuning = Tuning {
        strings: Strings::Ordinary,
        least_streamed: 4 * MIB,
        claims_slots: true,
        kernel_copies: KernelCopies { in_exchange: NEVER..NEVER, ..KernelCopies::upwards_of(4 * MIB) },
        crowd_in_rings: 0,
        staged_segment: 256 * KIB,
        ..Tuning::CLUSTERS
    };

    /// Zen 5 and later.
    pub const CLUSTERS_WITH_STRINGS: Tuning = Tuning {
        strings: Strings::Unfetching,
        least_streamed: NEVER,
        kernel_copies_on_huge_pages: None,
        ..Tuning::ZEN_4
    };

    /// Intel's. `in_exchange` is not timed here: it follows `by_both`, as it about does on Ice Lake.
    pub const MESH: Tuning = Tuning {
        is_mesh: true,
        strings: Strings::Ordinary,
        least_streamed: NEVER,
        largest_ring: 256 * KIB,
        longest_in_slots: SHORT,
        most_anticipated: KIB,
        most_anticipated_on_cell: 0,
        fetched_from_cell: 0,
        claims_slots: false,
        fills_one_cell: false,
        // Lines of the ring can be fetched back while a rank waits for a reply, but only half of them.
        one_way_on_cells: 128 * KIB + 1..896 * KIB,
        most_sent_backwards: 0,
        most_eager_in_collective: 256 * KIB,
        kernel_copies: KernelCopies {
            by_both: 896 * KIB..8 * MIB + 1,
            by_both_in_collective: 1536 * KIB..8 * MIB + 1,
            in_exchange: 896 * KIB..8 * MIB + 1,
        },
        kernel_copies_on_huge_pages: None,
        crowd_in_rings: 0,
        pair_segment: 128 * KIB,
        staged_segment: MIB,
        least_cold_vectors: 32 * MIB,
    };

    /// A mesh on which much does best to go as it does between clusters.
    pub const ICE_LAKE: Tuning = Tuning {
        longest_in_slots: WIDE,
        most_anticipated: 384,
        fills_one_cell: true,
        one_way_on_cells: 0..448 * KIB,
        most_sent_backwards: 2 * MIB,
        kernel_copies: KernelCopies {
            by_both: 448 * KIB..8 * MIB + 1,
            in_exchange: 320 * KIB..8 * MIB + 1,
            ..Tuning::MESH.kernel_copies
        },
        least_cold_vectors: 12 * MIB,
        ..Tuning::MESH
    };

    /// Whether two ranks with these would find things in the same places.
    pub fn shares_memory_with(&self, other: &Tuning) -> bool {
        let places = |of: &Tuning| [of.largest_ring, of.longest_in_slots, of.pair_segment, of.staged_segment];
        places(self) == places(other)
    }
}

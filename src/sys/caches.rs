//! Which kind of caches this processor has, and so which [`Tuning`] holds.

use super::tuning::Tuning;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caches {
    Clusters,
    Mesh,
    SmallClusters,
    IceLake,
    ClustersWithStrings,
    Zen4,
}

static HERE: OnceLock<(Caches, Tuning)> = OnceLock::new();

#[inline]
pub fn here() -> &'static Tuning {
    &HERE.get_or_init(|| Caches::detect().with_tuning()).1
}

/// Follows the first process to come by `choice`, which starts as zero. Processes of one host can see different
/// processors, as valgrind plays one of its own. False if this one is already set on a tuning that does not fit.
pub fn agree(choice: &AtomicU8) -> bool {
    let mine = HERE.get().map_or_else(Caches::detect, |&(mine, _)| mine);
    let chosen = choice.compare_exchange(0, mine.code(), Relaxed, Relaxed).err().unwrap_or(mine.code());
    let first = Caches::ALL.into_iter().find(|caches| caches.code() == chosen).expect("`ALL` has every kind");
    first.assume();
    here().shares_memory_with(&first.tuning())
}

impl Caches {
    const ALL: [Caches; 6] = [
        Caches::Clusters,
        Caches::Mesh,
        Caches::SmallClusters,
        Caches::IceLake,
        Caches::ClustersWithStrings,
        Caches::Zen4,
    ];

    /// Never zero.
    fn code(self) -> u8 {
        self as u8 + 1
    }

    /// Takes the place of asking the processor, so it has to come before any data moves.
    pub fn assume(self) {
        HERE.get_or_init(|| self.with_tuning());
    }

    fn with_tuning(self) -> (Caches, Tuning) {
        (self, self.tuning())
    }

    fn tuning(self) -> Tuning {
        match self {
            Caches::Clusters => Tuning::CLUSTERS,
            Caches::Mesh => Tuning::MESH,
            Caches::SmallClusters => Tuning::SMALL_CLUSTERS,
            Caches::Zen4 => Tuning::ZEN_4,
            Caches::IceLake => Tuning::ICE_LAKE,
            Caches::ClustersWithStrings => Tuning::CLUSTERS_WITH_STRINGS,
        }
    }

    fn detect() -> Caches {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::__cpuid;
            let (vendor, signature) = (__cpuid(0).ebx.to_le_bytes(), __cpuid(1).eax);
            let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
            let model = signature >> 4 & 0xf | signature >> 12 & 0xf0;
            match (&vendor, family) {
                (b"Genu", 6) if matches!(model, 0x6a | 0x6c) => return Caches::IceLake,
                (b"Genu", _) => return Caches::Mesh,
                (b"Auth", 0x1a..) => return Caches::ClustersWithStrings,
                (b"Auth", 0x19) if matches!(model, 0x10..0x20 | 0x60..) => return Caches::Zen4,
                (b"Auth", 0x17) => return Caches::SmallClusters,
                _ => {}
            }
        }
        Caches::Clusters
    }
}

//! How this processor's caches are built, as far as that changes the best way to pass data between its cores.

use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caches {
    /// Cores may be near or far, and near ones share a fast cache.
    Clusters,
    /// Intel's. All cores are equally far apart, the shared cache is hardly faster than memory, and a core keeps few
    /// lines in flight unless it is told to fetch ahead. So data should stay in a core's own cache.
    Mesh,
    /// AMD's Zen 5 and later, whose string instructions write whole lines without fetching them from another core.
    ClustersWithStrings,
}

static HERE: OnceLock<Caches> = OnceLock::new();

impl Caches {
    #[inline]
    pub fn here() -> Caches {
        *HERE.get_or_init(Caches::detect)
    }

    /// Takes the place of asking the processor, so it has to come before any data moves.
    pub fn assume(self) {
        HERE.get_or_init(|| self);
    }

    #[inline]
    pub fn are_mesh() -> bool {
        Caches::here() == Caches::Mesh
    }

    fn detect() -> Caches {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::__cpuid;
            let (vendor, signature) = (__cpuid(0).ebx.to_le_bytes(), __cpuid(1).eax);
            match (&vendor, (signature >> 8 & 0xf) + (signature >> 20 & 0xff)) {
                (b"Genu", _) => return Caches::Mesh,
                (b"Auth", 0x1a..) => return Caches::ClustersWithStrings,
                _ => {}
            }
        }
        Caches::Clusters
    }
}

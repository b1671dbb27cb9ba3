//! How this processor's caches are built, as far as that changes the best way to pass data between its cores.

use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caches {
    /// Intel's. All cores are equally far apart, the shared cache is hardly faster than memory, and a core keeps few
    /// lines in flight unless it is told to fetch ahead. So data should stay in a core's own cache.
    Mesh,
    /// AMD's Zen 5 and later, whose string instructions write whole lines without fetching them from another core.
    ClustersWithStrings,
    /// Cores may be near or far, and near ones share a fast cache.
    Clusters,
}

impl Caches {
    #[inline]
    pub fn here() -> Caches {
        static HERE: LazyLock<Caches> = LazyLock::new(Caches::detect);
        *HERE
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

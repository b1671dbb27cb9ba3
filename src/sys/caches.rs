//! How this processor's caches are built, as far as that changes the best way to pass data between its cores.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caches {
    /// Cores may be near or far, and near ones share a fast cache.
    Clusters,
    /// Intel's. All cores are equally far apart, the shared cache is hardly faster than memory, and a core keeps few
    /// lines in flight unless it is told to fetch ahead. So data should stay in a core's own cache.
    Mesh,
    /// AMD's Zen 1 and 2, whose clusters have 8 or 16 MiB of cache.
    SmallClusters,
    /// A mesh on which short payloads do best to go as they do between clusters.
    IceLake,
    /// AMD's Zen 5 and later, whose string instructions write whole lines without fetching them from another core.
    ClustersWithStrings,
}

const MESHES: [Caches; 2] = [Caches::Mesh, Caches::IceLake];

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

    /// Follows the first process to come by `choice`, which starts as zero. Processes of one host can see different
    /// processors, as valgrind plays one of its own. False if this one is already set on the other kind.
    pub fn agree(choice: &AtomicU8) -> bool {
        let mine = HERE.get().copied().unwrap_or_else(Caches::detect);
        let code = |caches| caches as u8 + 1;
        let first = choice.compare_exchange(0, code(mine), Relaxed, Relaxed).err().unwrap_or(code(mine));
        // All clusters lay their memory out alike, but each mesh has its own way.
        let mesh = MESHES.into_iter().find(|&mesh| code(mesh) == first);
        mesh.unwrap_or(if MESHES.contains(&mine) { Caches::Clusters } else { mine }).assume();
        mesh == Caches::are_mesh().then(Caches::here)
    }

    #[inline]
    pub fn are_mesh() -> bool {
        matches!(Caches::here(), Caches::Mesh | Caches::IceLake)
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
                (b"Auth", 0x17) => return Caches::SmallClusters,
                _ => {}
            }
        }
        Caches::Clusters
    }
}

//! Facts about this processor, from CPUID.

use std::sync::LazyLock;

/// The bytes of a cache line.
pub const LINE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Amd,
    Intel,
    Other,
}

/// How `rep movsb` behaves. The kernel and the C library copy with it too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RepMovsb {
    Ordinary,
    /// Zen 3 and 4: fifteen times slower if the destination is 1 to 31 bytes further into its page than the source.
    SlowIfAliased,
    /// Zen 5: it writes whole lines without first fetching them from another core.
    SkipsFetch,
}

pub struct Processor {
    pub vendor: Vendor,
    pub rep_movsb: RepMovsb,
}

pub static PROCESSOR: LazyLock<Processor> = LazyLock::new(|| {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::__cpuid;
        let signature = __cpuid(1).eax;
        let (vendor, rep_movsb) =
            match (&__cpuid(0).ebx.to_le_bytes(), (signature >> 8 & 0xf) + (signature >> 20 & 0xff)) {
                (b"Genu", _) => (Vendor::Intel, RepMovsb::Ordinary),
                (b"Auth", 0x1a..) => (Vendor::Amd, RepMovsb::SkipsFetch),
                (b"Auth", 0x19) => (Vendor::Amd, RepMovsb::SlowIfAliased),
                (b"Auth", _) => (Vendor::Amd, RepMovsb::Ordinary),
                _ => (Vendor::Other, RepMovsb::Ordinary),
            };
        Processor { vendor, rep_movsb }
    }
    #[cfg(not(target_arch = "x86_64"))]
    Processor { vendor: Vendor::Other, rep_movsb: RepMovsb::Ordinary }
});

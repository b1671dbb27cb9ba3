//! Whether a buffer may be in a GPU's memory. It may not.

/// Shell: unlocked
pub fn query_cuda_support() -> bool {
    false
}

/// Shell: unlocked
#[cfg(not(abi = "mpich"))]
pub fn query_rocm_support() -> bool {
    false
}

/// Shell: unlocked
#[cfg(not(abi = "openmpi"))]
pub fn query_hip_support() -> bool {
    false
}

/// Shell: unlocked
#[cfg(not(abi = "openmpi"))]
pub fn query_ze_support() -> bool {
    false
}

/// Shell: unlocked
#[cfg(abi = "mpich")]
#[allow(non_snake_case, reason = "MPICH sets the name")]
pub fn GPU_query_support(_gpu_type: i32, is_supported: crate::capi::arg::Out<bool>) -> starling::error::Result<()> {
    is_supported.set(false);
    Ok(())
}

//! What programs built for this ABI import besides the procedures.

use crate::abi;

#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: i64 = abi::MPI_UNWEIGHTED;

#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: i64 = abi::MPI_WEIGHTS_EMPTY;

#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: i64 = abi::handles::MPI_T_pvar_handle[1].2 as i64;

/// `MPI_COMM_DUP_FN` and its like.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Dup_fn(
    _object: i32,
    _key: i32,
    _extra: isize,
    value: isize,
    copy: &mut isize,
    flag: &mut i32,
) -> i32 {
    (*copy, *flag) = (value, 1);
    abi::MPI_SUCCESS
}

// Buffers in a GPU's memory are not supported.

#[unsafe(no_mangle)]
extern "C" fn MPIX_GPU_query_support(_gpu_type: i32, is_supported: &mut i32) -> i32 {
    *is_supported = 0;
    abi::MPI_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn MPIX_Query_cuda_support() -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn MPIX_Query_hip_support() -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn MPIX_Query_ze_support() -> i32 {
    0
}

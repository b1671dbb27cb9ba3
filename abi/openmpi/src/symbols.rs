//! What programs built for this ABI import besides the procedures.

use std::ffi::c_void;

/// Exports one function under several names.
macro_rules! exported {
    ($($name:ident)+: $parameters:tt $body:block) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case)]
        extern "C" fn $name $parameters -> i32 $body
    )+};
}

type Opaque = *mut c_void;

exported! {
    OMPI_C_MPI_DUP_FN OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN:
    (_object: Opaque, _key: i32, _extra: Opaque, value: Opaque, copy: &mut Opaque, flag: &mut i32) {
        (*copy, *flag) = (value, 1);
        0
    }
}

exported! {
    OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN:
    (_object: Opaque, _key: i32, _extra: Opaque, _value: Opaque, _copy: Opaque, flag: &mut i32) {
        *flag = 0;
        0
    }
}

exported! {
    OMPI_C_MPI_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN
    OMPI_C_MPI_TYPE_NULL_DELETE_FN OMPI_C_MPI_WIN_NULL_DELETE_FN: () { 0 }
}

// Buffers in a GPU's memory are not supported.
exported!(MPIX_Query_cuda_support MPIX_Query_rocm_support: () { 0 });

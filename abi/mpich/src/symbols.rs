//! What programs built for this ABI import besides the procedures.

use crate::abi;
use crate::capi::shell::end_job;

#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: i64 = abi::MPI_UNWEIGHTED;

#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: i64 = abi::MPI_WEIGHTS_EMPTY;

/// The row after the null handle, by its Fortran value, which is the same number but not a pointer.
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

/// Exports functions that another library needs in order to load, and that end the job with a reason if it calls them.
macro_rules! refused {
    ($($hook:ident)+: $reason:expr) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $hook() -> ! {
            end_job(1, &format!("{}: {}", stringify!($hook), $reason))
        }
    )+};
}

// The stock C++ library is a layer over the C procedures, and runs on ours except where it has callbacks.
refused! {
    MPII_Errhandler_set_cxx MPII_Op_set_cxx MPIX_Op_create_x
    MPIX_Comm_create_errhandler_x MPIX_File_create_errhandler_x MPIX_Win_create_errhandler_x:
    "Starling MPI takes no callbacks through the C++ bindings, which MPI 3.0 removed"
}

refused! {
    MPII_Keyval_set_proxy MPII_Grequest_set_lang_f77 MPII_Comm_get_attr MPII_Comm_set_attr
    MPII_Type_get_attr MPII_Type_set_attr MPII_Win_get_attr MPII_Win_set_attr:
    "this call comes from MPICH's own Fortran or C++ library; for Fortran, preload Starling MPI's libmpi.so.12 too"
}

//! What programs built for this ABI import besides the procedures.

use crate::capi::handle::kind;
use crate::capi::shell::end_job;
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

/// Variables that Debian's own Fortran and C++ libraries import. With these they load, beside a preloaded
/// `libmpi.so.40` whose entry points come first.
macro_rules! placeholders {
    ($($name:ident)+) => {$(
        #[unsafe(no_mangle)]
        static mut $name: [u64; 128] = [0; 128];
    )+};
}

placeholders! {
    ompi_errcode_intern_lastused ompi_errcodes_intern ompi_mpi_errors_throw_exceptions
    ompi_mpi_param_check ompi_mpi_state ompi_registered_datareps ompi_status_empty
}

// Open MPI 4's mpi.h brings in the C++ bindings, so a C++ program imports the rest even if it calls none of them.

#[repr(C)]
struct CxxObject {
    vtable: Opaque,
    handle: i64,
}

unsafe extern "C" {
    safe fn MPI_Type_free(datatype: &mut i64) -> i32;
    safe fn MPI_Win_free(win: &mut i64) -> i32;
}

#[unsafe(export_name = "_ZN3MPI4CommC2Ev")]
extern "C" fn cxx_comm_new(comm: &mut CxxObject) {
    comm.handle = kind::COMM.null();
}

#[unsafe(export_name = "_ZN3MPI8Datatype4FreeEv")]
extern "C" fn cxx_datatype_free(datatype: &mut CxxObject) {
    MPI_Type_free(&mut datatype.handle);
}

#[unsafe(export_name = "_ZN3MPI3Win4FreeEv")]
extern "C" fn cxx_win_free(win: &mut CxxObject) {
    MPI_Win_free(&mut win.handle);
}

exported!(ompi_mpi_cxx_op_intercept ompi_op_set_cxx_callback: () {
    end_job(1, "MPI::Op::Init is one of the C++ bindings, which MPI 3.0 removed and Starling MPI does not have")
});

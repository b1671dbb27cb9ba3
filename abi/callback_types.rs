// The callbacks of every ABI's `mpi.h`, for cbindgen. A function pointer here is a function type there.

pub type MPI_User_function =
    extern "C" fn(invec: *mut c_void, inoutvec: *mut c_void, len: *mut c_int, datatype: *mut MPI_Datatype);
pub type MPI_User_function_c =
    extern "C" fn(invec: *mut c_void, inoutvec: *mut c_void, len: *mut MPI_Count, datatype: *mut MPI_Datatype);

pub type MPI_Grequest_query_function = extern "C" fn(extra_state: *mut c_void, status: *mut MPI_Status) -> c_int;
pub type MPI_Grequest_free_function = extern "C" fn(extra_state: *mut c_void) -> c_int;
pub type MPI_Grequest_cancel_function = extern "C" fn(extra_state: *mut c_void, complete: c_int) -> c_int;

pub type MPI_Comm_copy_attr_function = extern "C" fn(
    object: MPI_Comm,
    keyval: c_int,
    extra_state: *mut c_void,
    value_in: *mut c_void,
    value_out: *mut c_void,
    flag: *mut c_int,
) -> c_int;
pub type MPI_Comm_delete_attr_function =
    extern "C" fn(object: MPI_Comm, keyval: c_int, value: *mut c_void, extra_state: *mut c_void) -> c_int;
pub type MPI_Type_copy_attr_function = extern "C" fn(
    object: MPI_Datatype,
    keyval: c_int,
    extra_state: *mut c_void,
    value_in: *mut c_void,
    value_out: *mut c_void,
    flag: *mut c_int,
) -> c_int;
pub type MPI_Type_delete_attr_function =
    extern "C" fn(object: MPI_Datatype, keyval: c_int, value: *mut c_void, extra_state: *mut c_void) -> c_int;
pub type MPI_Win_copy_attr_function = extern "C" fn(
    object: MPI_Win,
    keyval: c_int,
    extra_state: *mut c_void,
    value_in: *mut c_void,
    value_out: *mut c_void,
    flag: *mut c_int,
) -> c_int;
pub type MPI_Win_delete_attr_function =
    extern "C" fn(object: MPI_Win, keyval: c_int, value: *mut c_void, extra_state: *mut c_void) -> c_int;
pub type MPI_Copy_function = MPI_Comm_copy_attr_function;
pub type MPI_Delete_function = MPI_Comm_delete_attr_function;

pub type MPI_Comm_errhandler_function = extern "C" fn(object: *mut MPI_Comm, error_code: *mut c_int);
pub type MPI_Comm_errhandler_fn = MPI_Comm_errhandler_function;
pub type MPI_File_errhandler_function = extern "C" fn(object: *mut MPI_File, error_code: *mut c_int);
pub type MPI_File_errhandler_fn = MPI_File_errhandler_function;
pub type MPI_Session_errhandler_function = extern "C" fn(object: *mut MPI_Session, error_code: *mut c_int);
pub type MPI_Session_errhandler_fn = MPI_Session_errhandler_function;
pub type MPI_Win_errhandler_function = extern "C" fn(object: *mut MPI_Win, error_code: *mut c_int);
pub type MPI_Win_errhandler_fn = MPI_Win_errhandler_function;

pub type MPI_Datarep_extent_function =
    extern "C" fn(datatype: MPI_Datatype, extent: *mut MPI_Aint, extra_state: *mut c_void) -> c_int;
pub type MPI_Datarep_conversion_function = extern "C" fn(
    userbuf: *mut c_void,
    datatype: MPI_Datatype,
    count: c_int,
    filebuf: *mut c_void,
    position: MPI_Offset,
    extra_state: *mut c_void,
) -> c_int;
pub type MPI_Datarep_conversion_function_c = extern "C" fn(
    userbuf: *mut c_void,
    datatype: MPI_Datatype,
    count: MPI_Count,
    filebuf: *mut c_void,
    position: MPI_Offset,
    extra_state: *mut c_void,
) -> c_int;

pub type MPI_T_event_cb_function = extern "C" fn(
    instance: MPI_T_event_instance,
    registration: MPI_T_event_registration,
    cb_safety: MPI_T_cb_safety,
    user_data: *mut c_void,
);
pub type MPI_T_event_free_cb_function =
    extern "C" fn(registration: MPI_T_event_registration, cb_safety: MPI_T_cb_safety, user_data: *mut c_void);
pub type MPI_T_event_dropped_cb_function = extern "C" fn(
    count: MPI_Count,
    registration: MPI_T_event_registration,
    source_index: c_int,
    cb_safety: MPI_T_cb_safety,
    user_data: *mut c_void,
);

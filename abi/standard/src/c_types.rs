//! The types of `mpi.h`, for cbindgen.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_int, c_void};

pub type MPI_Aint = isize;
pub type MPI_Offset = i64;
pub type MPI_Count = i64;
pub type MPI_Fint = c_int;
pub type MPI_T_cb_safety = c_int;
pub type MPI_T_source_order = c_int;

#[repr(C)]
pub struct MPI_Status {
    pub MPI_SOURCE: c_int,
    pub MPI_TAG: c_int,
    pub MPI_ERROR: c_int,
    pub MPI_internal: [c_int; 5],
}

pub type MPI_F08_status = MPI_Status;

pub struct MPI_ABI_Comm;
pub type MPI_Comm = *mut MPI_ABI_Comm;
pub struct MPI_ABI_Datatype;
pub type MPI_Datatype = *mut MPI_ABI_Datatype;
pub struct MPI_ABI_Errhandler;
pub type MPI_Errhandler = *mut MPI_ABI_Errhandler;
pub struct MPI_ABI_File;
pub type MPI_File = *mut MPI_ABI_File;
pub struct MPI_ABI_Group;
pub type MPI_Group = *mut MPI_ABI_Group;
pub struct MPI_ABI_Info;
pub type MPI_Info = *mut MPI_ABI_Info;
pub struct MPI_ABI_Message;
pub type MPI_Message = *mut MPI_ABI_Message;
pub struct MPI_ABI_Op;
pub type MPI_Op = *mut MPI_ABI_Op;
pub struct MPI_ABI_Request;
pub type MPI_Request = *mut MPI_ABI_Request;
pub struct MPI_ABI_Session;
pub type MPI_Session = *mut MPI_ABI_Session;
pub struct MPI_ABI_Win;
pub type MPI_Win = *mut MPI_ABI_Win;

pub struct MPI_T_enum_t;
pub type MPI_T_enum = *mut MPI_T_enum_t;
pub struct MPI_T_cvar_handle_t;
pub type MPI_T_cvar_handle = *mut MPI_T_cvar_handle_t;
pub struct MPI_T_pvar_handle_t;
pub type MPI_T_pvar_handle = *mut MPI_T_pvar_handle_t;
pub struct MPI_T_pvar_session_t;
pub type MPI_T_pvar_session = *mut MPI_T_pvar_session_t;
pub struct MPI_T_event_registration_t;
pub type MPI_T_event_registration = *mut MPI_T_event_registration_t;
pub struct MPI_T_event_instance_t;
pub type MPI_T_event_instance = *mut MPI_T_event_instance_t;

include!("../../callback_types.rs");

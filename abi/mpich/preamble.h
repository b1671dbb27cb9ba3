/* A library's header may insist on the release that it was built with: define the number to claim another. */
#ifndef MPICH_NUMVERSION
#define MPICH_NUMVERSION 40002300
#endif
#ifndef MPICH_VERSION
#define MPICH_VERSION "4.0.2"
#endif
#define MPICH 1
#define MPICH_NAME 4
#define MPICH_HAS_C2F 1
#define MPI_INCLUDED
#define MPIO_INCLUDE
#define ROMIO_VERSION 126
#define MPICH_API_PUBLIC
#define MPICH_RELEASE_TYPE_ALPHA 0
#define MPICH_RELEASE_TYPE_BETA 1
#define MPICH_RELEASE_TYPE_RC 2
#define MPICH_RELEASE_TYPE_PATCH 3
#define MPICH_CALC_VERSION(major, minor, revision, type, patch) \
  ((major) * 10000000 + (minor) * 100000 + (revision) * 1000 + (type) * 100 + (patch))
#define MPI_AINT_FMT_DEC_SPEC "%ld"
#define MPI_AINT_FMT_HEX_SPEC "%lx"
#define MPIX_GPU_SUPPORT_CUDA 0
#define MPIX_GPU_SUPPORT_ZE 1
#define MPIX_GPU_SUPPORT_HIP 2

/* The tags are part of the ABI: C++ has them in the names of functions. */
typedef long MPI_Aint;
typedef long MPI_Offset;
typedef long MPI_Count;
typedef int MPI_Fint;
typedef int MPI_Comm;
typedef int MPI_Datatype;
typedef int MPI_Errhandler;
typedef int MPI_Group;
typedef int MPI_Info;
typedef int MPI_Message;
typedef int MPI_Op;
typedef int MPI_Request;
typedef int MPI_Session;
typedef int MPI_Win;
typedef struct ADIOI_FileD *MPI_File;
typedef struct MPIR_T_enum_s *MPI_T_enum;
typedef struct MPIR_T_cvar_handle_s *MPI_T_cvar_handle;
typedef struct MPIR_T_pvar_handle_s *MPI_T_pvar_handle;
typedef struct MPIR_T_pvar_session_s *MPI_T_pvar_session;
typedef struct MPIR_T_event_registration_s *MPI_T_event_registration;
typedef struct MPIR_T_event_instance_s *MPI_T_event_instance;
typedef int MPI_T_cb_safety;
typedef int MPI_T_source_order;

typedef struct MPI_Status {
  int count_lo;
  int count_hi_and_cancelled;
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
} MPI_Status;

typedef struct {
  MPI_Fint internal[2];
  MPI_Fint MPI_SOURCE;
  MPI_Fint MPI_TAG;
  MPI_Fint MPI_ERROR;
} MPI_F08_status;

#ifdef __cplusplus
extern "C" {
#endif
extern int *const MPI_UNWEIGHTED;
extern int *const MPI_WEIGHTS_EMPTY;
extern MPI_T_pvar_handle const MPI_T_PVAR_ALL_HANDLES;
int MPIR_Dup_fn(MPI_Comm, int, void *, void *, void *, int *);
#ifdef __cplusplus
}
#endif

/* CONSTANTS */
#define MPI_DUP_FN MPIR_Dup_fn
#define MPI_NULL_COPY_FN (MPI_Copy_function *)0
#define MPI_NULL_DELETE_FN (MPI_Delete_function *)0
#define MPI_COMM_DUP_FN MPIR_Dup_fn
#define MPI_COMM_NULL_COPY_FN (MPI_Comm_copy_attr_function *)0
#define MPI_COMM_NULL_DELETE_FN (MPI_Comm_delete_attr_function *)0
#define MPI_TYPE_DUP_FN MPIR_Dup_fn
#define MPI_TYPE_NULL_COPY_FN (MPI_Type_copy_attr_function *)0
#define MPI_TYPE_NULL_DELETE_FN (MPI_Type_delete_attr_function *)0
#define MPI_WIN_DUP_FN MPIR_Dup_fn
#define MPI_WIN_NULL_COPY_FN (MPI_Win_copy_attr_function *)0
#define MPI_WIN_NULL_DELETE_FN (MPI_Win_delete_attr_function *)0

typedef void MPI_Handler_function(MPI_Comm *object, int *error_code, ...);
#define MPIO_Request MPI_Request
#define MPIO_Test MPI_Test
#define MPIO_Wait MPI_Wait


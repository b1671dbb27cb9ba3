/* A library's header may insist on the release that it was built with: define all three to claim another. */
#ifndef OMPI_MAJOR_VERSION
#define OMPI_MAJOR_VERSION 4
#define OMPI_MINOR_VERSION 1
#define OMPI_RELEASE_VERSION 4
#endif
#define OPEN_MPI 1
#define OMPI_MPI_H
#define OMPI_ENABLE_MPI1_COMPAT 1
#define OMPI_DECLSPEC
#define OMPI_HAVE_FORTRAN_INTEGER1 1
#define OMPI_HAVE_FORTRAN_INTEGER2 1
#define OMPI_HAVE_FORTRAN_INTEGER4 1
#define OMPI_HAVE_FORTRAN_INTEGER8 1
#define OMPI_HAVE_FORTRAN_LOGICAL1 1
#define OMPI_HAVE_FORTRAN_LOGICAL2 1
#define OMPI_HAVE_FORTRAN_LOGICAL4 1
#define OMPI_HAVE_FORTRAN_LOGICAL8 1
#define OMPI_HAVE_FORTRAN_REAL4 1
#define OMPI_HAVE_FORTRAN_REAL8 1
#define OMPI_HAVE_FORTRAN_REAL16 1

/* The tags are part of the ABI: C++ has them in the names of functions. */
typedef ptrdiff_t MPI_Aint;
typedef long long MPI_Offset;
typedef long long MPI_Count;
typedef int MPI_Fint;
typedef struct ompi_communicator_t *MPI_Comm;
typedef struct ompi_datatype_t *MPI_Datatype;
typedef struct ompi_errhandler_t *MPI_Errhandler;
typedef struct ompi_file_t *MPI_File;
typedef struct ompi_group_t *MPI_Group;
typedef struct ompi_info_t *MPI_Info;
typedef struct ompi_message_t *MPI_Message;
typedef struct ompi_op_t *MPI_Op;
typedef struct ompi_request_t *MPI_Request;
typedef struct ompi_instance_t *MPI_Session;
typedef struct ompi_win_t *MPI_Win;
typedef struct mca_base_var_enum_t *MPI_T_enum;
typedef struct ompi_mpit_cvar_handle_t *MPI_T_cvar_handle;
typedef struct mca_base_pvar_handle_t *MPI_T_pvar_handle;
typedef struct mca_base_pvar_session_t *MPI_T_pvar_session;
typedef struct MPI_T_event_registration_t *MPI_T_event_registration;
typedef struct MPI_T_event_instance_t *MPI_T_event_instance;
typedef int MPI_T_cb_safety;
typedef int MPI_T_source_order;

typedef struct ompi_status_public_t {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int _cancelled;
  size_t _ucount;
} MPI_Status;

typedef struct ompi_f08_status_public_t {
  MPI_Fint MPI_SOURCE;
  MPI_Fint MPI_TAG;
  MPI_Fint MPI_ERROR;
  MPI_Fint internal[3];
} MPI_F08_status;

#ifdef __cplusplus
extern "C" {
#endif
/* CONSTANTS */
#define MPI_CXX_COMPLEX MPI_CXX_FLOAT_COMPLEX

int OMPI_C_MPI_DUP_FN(MPI_Comm, int, void *, void *, void *, int *);
#define MPI_DUP_FN OMPI_C_MPI_DUP_FN
int OMPI_C_MPI_NULL_COPY_FN(MPI_Comm, int, void *, void *, void *, int *);
#define MPI_NULL_COPY_FN OMPI_C_MPI_NULL_COPY_FN
int OMPI_C_MPI_NULL_DELETE_FN(MPI_Comm, int, void *, void *);
#define MPI_NULL_DELETE_FN OMPI_C_MPI_NULL_DELETE_FN
int OMPI_C_MPI_COMM_DUP_FN(MPI_Comm, int, void *, void *, void *, int *);
#define MPI_COMM_DUP_FN OMPI_C_MPI_COMM_DUP_FN
int OMPI_C_MPI_COMM_NULL_COPY_FN(MPI_Comm, int, void *, void *, void *, int *);
#define MPI_COMM_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN
int OMPI_C_MPI_COMM_NULL_DELETE_FN(MPI_Comm, int, void *, void *);
#define MPI_COMM_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN
int OMPI_C_MPI_TYPE_DUP_FN(MPI_Datatype, int, void *, void *, void *, int *);
#define MPI_TYPE_DUP_FN OMPI_C_MPI_TYPE_DUP_FN
int OMPI_C_MPI_TYPE_NULL_COPY_FN(MPI_Datatype, int, void *, void *, void *, int *);
#define MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN
int OMPI_C_MPI_TYPE_NULL_DELETE_FN(MPI_Datatype, int, void *, void *);
#define MPI_TYPE_NULL_DELETE_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN
int OMPI_C_MPI_WIN_DUP_FN(MPI_Win, int, void *, void *, void *, int *);
#define MPI_WIN_DUP_FN OMPI_C_MPI_WIN_DUP_FN
int OMPI_C_MPI_WIN_NULL_COPY_FN(MPI_Win, int, void *, void *, void *, int *);
#define MPI_WIN_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN
int OMPI_C_MPI_WIN_NULL_DELETE_FN(MPI_Win, int, void *, void *);
#define MPI_WIN_NULL_DELETE_FN OMPI_C_MPI_WIN_NULL_DELETE_FN
#ifdef __cplusplus
}
#endif

typedef void MPI_Handler_function(MPI_Comm *object, int *error_code, ...);
#define MPIO_Request MPI_Request
#define MPIO_Test MPI_Test
#define MPIO_Wait MPI_Wait

/* Open MPI's library has no functions for these. */
#define MPI_Aint_add(base, disp) ((MPI_Aint)((size_t)(base) + (size_t)(disp)))
#define MPI_Aint_diff(addr1, addr2) ((MPI_Aint)((size_t)(addr1) - (size_t)(addr2)))
#define PMPI_Aint_add MPI_Aint_add
#define PMPI_Aint_diff MPI_Aint_diff

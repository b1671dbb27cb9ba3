// Handles and statuses survive the trip through Fortran, and bad handles are told from good ones.
// ranks: 1
#include "check.h"

#define ROUND_TRIP(prefix, handle) CHECK(prefix##_f2c(prefix##_c2f(handle)) == (handle))

static void conversions(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request request;
    OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    OK(MPI_Type_dup(MPI_INT, &type));
    OK(MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, comm, &request));
    ROUND_TRIP(MPI_Comm, comm);
    ROUND_TRIP(MPI_Comm, MPI_COMM_WORLD);
    ROUND_TRIP(MPI_Type, type);
    ROUND_TRIP(MPI_Type, MPI_DOUBLE_INT);
    ROUND_TRIP(MPI_Request, request);
    ROUND_TRIP(MPI_Errhandler, MPI_ERRORS_RETURN);
    ROUND_TRIP(MPI_File, MPI_FILE_NULL);
    ROUND_TRIP(MPI_Group, MPI_GROUP_EMPTY);
    ROUND_TRIP(MPI_Info, MPI_INFO_ENV);
    ROUND_TRIP(MPI_Message, MPI_MESSAGE_NO_PROC);
    ROUND_TRIP(MPI_Op, MPI_MAXLOC);
    ROUND_TRIP(MPI_Win, MPI_WIN_NULL);
    OK(MPI_Request_free(&request));
    OK(MPI_Type_free(&type));
    OK(MPI_Comm_free(&comm));

    MPI_Status status, back;
    MPI_Fint fortran[sizeof status / sizeof(MPI_Fint)];
    MPI_Count count;
    status.MPI_SOURCE = 1, status.MPI_TAG = 2, status.MPI_ERROR = 3;
    OK(MPI_Status_set_cancelled(&status, 1));
    OK(MPI_Status_set_elements_x(&status, MPI_BYTE, (MPI_Count)5 << 32));
    OK(MPI_Status_c2f(&status, fortran));
    OK(MPI_Status_f2c(fortran, &back));
    OK(MPI_Get_elements_x(&back, MPI_BYTE, &count));
    CHECK(back.MPI_SOURCE == 1 && back.MPI_TAG == 2 && back.MPI_ERROR == 3 && count == (MPI_Count)5 << 32);
    FAILS(MPI_Status_c2f(MPI_STATUS_IGNORE, fortran), MPI_ERR_ARG);
    CHECK(MPI_F_STATUS_IGNORE != NULL && MPI_F_STATUS_IGNORE != MPI_F_STATUSES_IGNORE);
}

static void bad_handles(void) {
    MPI_Comm comm, stale, next;
    MPI_Group group;
    int size;
    OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    stale = comm;
    OK(MPI_Comm_free(&comm));
    OK(MPI_Comm_dup(MPI_COMM_SELF, &next));
    FAILS(MPI_Comm_size(stale, &size), MPI_ERR_COMM);
    FAILS(MPI_Comm_free(&stale), MPI_ERR_COMM);
    OK(MPI_Comm_group(next, &group));
    FAILS(MPI_Comm_size((MPI_Comm)group, &size), MPI_ERR_COMM);
    FAILS(MPI_Comm_size((MPI_Comm)MPI_INT, &size), MPI_ERR_COMM);
    FAILS(MPI_Type_size((MPI_Datatype)0x7654321, &size), MPI_ERR_TYPE);
    FAILS(MPI_Type_size((MPI_Datatype)0, &size), MPI_ERR_TYPE);
    FAILS(MPI_Type_size((MPI_Datatype)-1, &size), MPI_ERR_TYPE);
    FAILS(MPI_Comm_size(MPI_Comm_f2c(12345), &size), MPI_ERR_COMM);
    FAILS(MPI_Comm_size(next, NULL), MPI_ERR_ARG);
    OK(MPI_Group_free(&group));
    OK(MPI_Comm_free(&next));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    conversions();
    bad_handles();
    return MPI_Finalize();
}

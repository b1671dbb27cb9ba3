// The fields come in another order, to a wildcard.
// ranks: 2
// says: type signatures
// says: sends 1 x "particle" to rank 1
// says: rank 1: MPI_Irecv in play (wrong_struct.c:17) receives 1 x "particle" from rank 0
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    double room[2] = {0};
    MPI_Datatype particle, fields[] = {MPI_INT, MPI_DOUBLE, MPI_INT};
    MPI_Request request;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, fields + rank, &particle);
    MPI_Type_set_name(particle, "particle");
    MPI_Type_commit(&particle);
    if (rank == 0) MPI_Isend(room, 1, particle, 1, 0, MPI_COMM_WORLD, &request);
    if (rank == 1) MPI_Irecv(room, 1, particle, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

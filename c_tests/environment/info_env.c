// MPI_Info_create_env gives the same before, during and after MPI.
// ranks: 1 3
// transports: sm ofi
#include "check.h"
#include <unistd.h>

typedef char Listing[8 * MPI_MAX_INFO_VAL];

static void list(Listing listing) {
    MPI_Info info;
    int keys, found;
    OK(MPI_Info_create_env(0, NULL, &info));
    OK(MPI_Info_get_nkeys(info, &keys));
    for (int n = 0; n < keys; n++) {
        char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL / 2];
        OK(MPI_Info_get_nthkey(info, n, key));
        OK(MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found));
        listing += sprintf(listing, "%s=%s;", key, value);
    }
    OK(MPI_Info_free(&info));
}

int main(void) {
    Listing before, later;
    list(before);
    OK(MPI_Init(NULL, NULL));
    CHECK_EQ(atoi(strstr(before, "maxprocs=") + strlen("maxprocs=")), size_of(MPI_COMM_WORLD));
    CHECK(!chdir("/"));
    list(later);
    CHECK_STR(later, before);
    OK(MPI_Finalize());
    list(later);
    CHECK_STR(later, before);
}

// Calls that run out of memory or descriptors fail at every rank with an error that names the resource, and work
// again afterwards.
// ranks: 2
#include "traffic.h"
#include "usage.h"

static void lacks(int code, const char *resource) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    OK(MPI_Error_string(code, text, &length));
    if (code == MPI_SUCCESS || !strstr(text, resource)) FAIL("\"%s\" does not name \"%s\"", text, resource);
}

static void lacks_memory(int code) {
    CHECK_EQ(error_class(code), MPI_ERR_NO_MEM);
    lacks(code, "memory");
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    make_traffic(0);
    int is_short = rank_in(MPI_COMM_WORLD) == 1;
    void *base;
    MPI_Win win;
    lacks_memory(MPI_Alloc_mem((MPI_Aint)1 << 50, MPI_INFO_NULL, &base));
    lacks_memory(MPI_Win_allocate((MPI_Aint)is_short << 50, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
    lacks_memory(MPI_Win_allocate_shared((MPI_Aint)1 << 50, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win));

    rlim_t before = limit(RLIMIT_AS, mapped_bytes() + (is_short ? 96 : 2048) * (rlim_t)MIB);
    if (is_short) lacks_memory(MPI_Alloc_mem(256 * MIB, MPI_INFO_NULL, &base));
    lacks_memory(MPI_Win_allocate(is_short * 256 * MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
    limit(RLIMIT_AS, before);

    char port[MPI_MAX_PORT_NAME];
    MPI_File file;
    before = limit(RLIMIT_NOFILE, is_short ? 3 : 256);
    lacks(MPI_File_open(MPI_COMM_WORLD, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), "open files");
    if (is_short) lacks(MPI_Publish_name("service", MPI_INFO_NULL, "port"), "open files");
    limit(RLIMIT_NOFILE, before);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    FAILS(MPI_Lookup_name("service", MPI_INFO_NULL, port), MPI_ERR_NAME);

    OK(MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
    OK(MPI_Win_free(&win));
    make_traffic(1);
    OK(MPI_Finalize());
}

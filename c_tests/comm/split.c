// Splitting by colour and by locality.
// ranks: 1 4 7
#define _GNU_SOURCE
#include "works.h"
#include <sched.h>

static int rank, size;

static void by_colour(void) {
    MPI_Comm part;
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank % 3, -rank, &part));
    int members = (size - rank % 3 + 2) / 3;
    check_and_free(&part, members - 1 - rank / 3, members);

    OK(MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : INT32_MAX, 0, &part));
    if (rank == 0) CHECK(part == MPI_COMM_NULL);
    else check_and_free(&part, rank - 1, size - 1);

    OK(MPI_Comm_split(MPI_COMM_WORLD, rank < 6 ? 0 : MPI_UNDEFINED, (int[]){2, 1, 2, 1, 0, 1, 0}[rank], &part));
    if (size == 7 && rank < 6) CHECK_EQ(rank_in(part), ((int[]){4, 1, 5, 2, 0, 3})[rank]);
    if (rank < 6) OK(MPI_Comm_free(&part));

    FAILS(MPI_Comm_split(MPI_COMM_WORLD, -7, 0, &part), MPI_ERR_ARG);
}

static int ranks_per_host(void) {
    const char *setting = getenv("STARLING_RANKS_PER_HOST");
    return setting ? atoi(setting) : size;
}

static void check_is_host(MPI_Comm *part) {
    int each = ranks_per_host(), first = rank / each * each;
    check_and_free(part, rank - first, size - first < each ? size - first : each);
}

static void by_host(void) {
    MPI_Comm part;
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part));
    check_is_host(&part);

    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank != 2, MPI_INFO_NULL, &part));
    if (size == 4 && ranks_per_host() == 4) CHECK_EQ(rank_in(part), ((int[]){1, 2, 0, 3})[rank]);
    OK(MPI_Comm_free(&part));

    OK(MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part));
    if (rank) CHECK(part == MPI_COMM_NULL);
    else check_and_free(&part, 0, 1);

#ifdef OPEN_MPI
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_HOST, 0, MPI_INFO_NULL, &part));
    check_is_host(&part);
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_CORE, 0, MPI_INFO_NULL, &part));
    check_and_free(&part, rank_in(part), size_of(part));
#endif

    FAILS(MPI_Comm_split_type(MPI_COMM_WORLD, 12345, 0, MPI_INFO_NULL, &part), MPI_ERR_ARG);
}

#if MPI_VERSION >= 5
static MPI_Comm guided(int type, const char *resource) {
    MPI_Comm part;
    MPI_Info hints;
    OK(MPI_Info_create(&hints));
    OK(MPI_Info_set(hints, "mpi_hw_resource_type", resource));
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, hints, &part));
    OK(MPI_Info_free(&hints));
    return part;
}

static void by_hardware(void) {
    MPI_Comm part = guided(MPI_COMM_TYPE_HW_GUIDED, "mpi_shared_memory");
    check_is_host(&part);
    part = guided(MPI_COMM_TYPE_RESOURCE_GUIDED, "hwloc://Machine");
    check_is_host(&part);
    CHECK(guided(MPI_COMM_TYPE_HW_GUIDED, "teapot") == MPI_COMM_NULL);

    int cpu = sched_getcpu(), cpus[7], alike = 0, flag, length = 32;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    OK(sched_setaffinity(0, sizeof one, &one));
    OK(MPI_Allgather(&cpu, 1, MPI_INT, cpus, 1, MPI_INT, MPI_COMM_WORLD));
    for (int other = 0; other < size; other++)
        alike += cpus[other] == cpu && other / ranks_per_host() == rank / ranks_per_host();
    part = guided(MPI_COMM_TYPE_HW_GUIDED, "hwloc://PU");
    CHECK_EQ(size_of(part), alike);
    OK(MPI_Comm_free(&part));

    char value[32];
    MPI_Info hints;
    OK(MPI_Get_hw_resource_info(&hints));
    OK(MPI_Info_get_string(hints, "hwloc://PU", &length, value, &flag));
    CHECK(flag);
    CHECK_STR(value, "true");

    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, hints, &part));
    CHECK_EQ(part == MPI_COMM_NULL, alike == size);
    if (part != MPI_COMM_NULL) {
        CHECK(size_of(part) < size);
        length = sizeof value;
        OK(MPI_Info_get_string(hints, "mpi_hw_resource_type", &length, value, &flag));
        CHECK(flag);
        MPI_Comm again = guided(MPI_COMM_TYPE_HW_GUIDED, value);
        CHECK_EQ(likeness(part, again), MPI_CONGRUENT);
        OK(MPI_Comm_free(&again));
        OK(MPI_Comm_free(&part));
    }
    OK(MPI_Info_free(&hints));
}
#endif

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    by_colour();
    by_host();
#if MPI_VERSION >= 5
    by_hardware();
#endif
    OK(MPI_Finalize());
}

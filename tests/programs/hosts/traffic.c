/* traffic PER_HOST blocks|dealt: what collectives put on the loopback interface, which nothing else may use.
 * Prints for each its bytes over the least possible, and its packets for each host. */
#include "../../../c_tests/check.h"

enum { VECTOR = 8 << 20, SHORT_BLOCK = 16, MOST_RANKS = 64 };
static MPI_Comm comm;
static int size, counts[MOST_RANKS], starts[MOST_RANKS];
static unsigned char out[VECTOR], in[VECTOR];

static void bcast(void) { OK(MPI_Bcast(in, VECTOR, MPI_BYTE, 1, comm)); }
static void reduce(void) { OK(MPI_Reduce(out, in, VECTOR / 8, MPI_DOUBLE, MPI_SUM, size - 1, comm)); }
static void allreduce(void) { OK(MPI_Allreduce(out, in, VECTOR / 8, MPI_DOUBLE, MPI_SUM, comm)); }
static void reduce_scatter(void) { OK(MPI_Reduce_scatter_block(out, in, VECTOR / 8 / size, MPI_DOUBLE, MPI_SUM, comm)); }
static void allgather(void) { OK(MPI_Allgather(out, VECTOR / size, MPI_BYTE, in, VECTOR / size, MPI_BYTE, comm)); }
static void alltoallv(void) { OK(MPI_Alltoallv(out, counts, starts, MPI_BYTE, in, counts, starts, MPI_BYTE, comm)); }

typedef struct {
    double bytes, packets;
} Traffic;

static Traffic so_far(void) {
    Traffic traffic;
    OK(MPI_Barrier(comm));
    FILE *table = fopen("/proc/net/dev", "r");
    while (fscanf(table, " lo: %lf %lf", &traffic.bytes, &traffic.packets) != 2) CHECK(fscanf(table, "%*[^\n]") != EOF);
    fclose(table);
    OK(MPI_Barrier(comm));
    return traffic;
}

static void report(const char *name, void (*collective)(void), int calls, double least, int hosts) {
    Traffic before = so_far();
    for (int call = 0; call < calls; call++) collective();
    Traffic after = so_far();
    double bytes = (after.bytes - before.bytes) / calls, packets = (after.packets - before.packets) / calls;
    if (rank_in(comm) == 0) printf("%s %.3f %.1f\n", name, bytes / least, packets / hosts);
}

int main(int argc, char **argv) {
    OK(MPI_Init(NULL, NULL));
    CHECK_EQ(argc, 3);
    size = size_of(MPI_COMM_WORLD);
    int rank = rank_in(MPI_COMM_WORLD), per_host = atoi(argv[1]), hosts = size / per_host;
    OK(MPI_Comm_split(MPI_COMM_WORLD, 0, strcmp(argv[2], "dealt") ? 0 : rank % per_host, &comm));
    for (int peer = 0; peer < size; peer++) counts[peer] = SHORT_BLOCK, starts[peer] = peer * SHORT_BLOCK;
    double once = (hosts - 1.0) * VECTOR;
    report("bcast", bcast, 2, once, hosts);
    report("reduce", reduce, 2, once, hosts);
    report("allreduce", allreduce, 2, 2 * once, hosts);
    report("reduce_scatter", reduce_scatter, 2, once, hosts);
    report("allgather", allgather, 2, once, hosts);
    report("alltoallv", alltoallv, 20, (double)size * (size - per_host) * SHORT_BLOCK, hosts);
    OK(MPI_Comm_free(&comm));
    return MPI_Finalize();
}

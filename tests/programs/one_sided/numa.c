/* Each rank's part of a window lies on its NUMA node, though another rank touches it first. */
#include "../../../c_tests/check.h"
#include <linux/mempolicy.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096 };

static int node_of(void *address) {
    int node;
    CHECK_EQ(syscall(SYS_get_mempolicy, &node, NULL, 0, address, MPOL_F_NODE | MPOL_F_ADDR), 0);
    return node;
}

static void check_window(MPI_Comm comm, int is_shared, MPI_Aint bytes) {
    unsigned node;
    char *own, *theirs;
    MPI_Win win;
    CHECK_EQ(syscall(SYS_getcpu, NULL, &node, NULL), 0);
    OK((is_shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(bytes, 1, MPI_INFO_NULL, comm, &own, &win));
    for (int rank = 0; rank_in(comm) == 0 && rank < size_of(comm); rank++) {
        OK(MPI_Win_shared_query(win, rank, &(MPI_Aint){0}, &(int){0}, &theirs));
        memset(theirs, 1, bytes);
    }
    OK(MPI_Barrier(comm));
    /* Of contiguous parts, a page belongs to the one in which it starts. */
    for (MPI_Aint at = -(uintptr_t)own % PAGE; at < bytes; at += PAGE) CHECK_EQ(node_of(own + at), (int)node);
    CHECK(is_shared || node_of(own) == (int)node);
    OK(MPI_Win_free(&win));
}

int main(void) {
    MPI_Comm reversed;
    unsigned node, nodes;
    OK(MPI_Init(NULL, NULL));
    CHECK_EQ(syscall(SYS_getcpu, NULL, &node, NULL), 0);
    OK(MPI_Allreduce(&(unsigned){1u << node}, &nodes, 1, MPI_UNSIGNED, MPI_BOR, MPI_COMM_WORLD));
    CHECK_EQ(nodes, 3);
    OK(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank_in(MPI_COMM_WORLD), &reversed));
    /* Later windows get the same place in the host's memory, with other owners. */
    MPI_Aint sizes[] = {100, 2 * PAGE, 100 * PAGE + 100};
    for (int turn = 0; turn < 4 * LENGTH(sizes); turn++) check_window(turn % 2 ? reversed : MPI_COMM_WORLD, turn / 2 % 2, sizes[turn / 4]);
    OK(MPI_Finalize());
}

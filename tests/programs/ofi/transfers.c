/* transfers [FILE]: checks that libfabric leaves the program alone, and that no buffer is read from pages that it used to have.
 * Prints whether libfabric was loaded, and how many of its long messages the last rank read by RDMA. */
#define _GNU_SOURCE
#include "../../../c_tests/check.h"
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, LONGEST = 16 * MIB };
static int rank, last, messages;

/* What libfabric and the libraries that it loads are known to take over. */
static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};
static const char *const functions[] = {"mmap", "munmap", "madvise", "brk"};
static unsigned char code[LENGTH(functions)][16];

static uint64_t *map(void *address, size_t len) {
    void *start = mmap(address, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void fork_and_wait(void) {
    int status;
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

enum twist { PLAIN, READ_ONLY, FORK };

/* From the first rank to the last, with new contents each time. */
static void transfer(uint64_t *buffer, size_t len, enum twist twist) {
    uint64_t seed = (uint64_t)++messages << 32;
    int count = len / sizeof *buffer;
    MPI_Request request = MPI_REQUEST_NULL;
    for (int i = 0; rank == 0 && i < count; i++) buffer[i] = seed + i;
    if (rank == 0 && twist == READ_ONLY) OK(mprotect(buffer, len, PROT_READ));
    if (rank == 0) OK(MPI_Isend(buffer, count, MPI_UINT64_T, last, 0, MPI_COMM_WORLD, &request));
    if (rank == last) OK(MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    if (rank == last) OK(MPI_Irecv(buffer, count, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, &request));
    if (twist == FORK) fork_and_wait();
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; rank == last && i < count; i++) CHECK_EQ(buffer[i], seed + i);
}

static void reuse_addresses(void) {
    uint64_t *buffer = map(NULL, LONGEST);
    transfer(buffer, LONGEST, PLAIN);
    transfer(buffer + 1, MIB, PLAIN);
    OK(munmap(buffer, LONGEST));
    transfer(map(buffer, MIB), MIB, PLAIN);
    map((char *)buffer + MIB / 2, 4096);
    transfer(buffer, MIB, PLAIN);
    OK(madvise(buffer, MIB, MADV_DONTNEED));
    transfer(buffer, MIB, FORK);
    fork_and_wait();
    transfer(buffer, MIB, READ_ONLY);
    for (int i = 0; i < 3; i++) {
        transfer(buffer = malloc(MIB), MIB, PLAIN);
        free(buffer);
    }
}

/* The last rank stays out of MPI until the first message to it has left. */
static void send_to_absent_rank(const char *flag) {
    int value = 7 * (rank == 0);
    if (rank == 0) OK(MPI_Send(&value, 1, MPI_INT, last, 0, MPI_COMM_WORLD));
    if (rank == 0) fclose(fopen(flag, "w"));
    if (rank != last) return;
    while (unlink(flag) != 0) usleep(1000);
    OK(MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_EQ(value, 7);
}

int main(int argc, char **argv) {
    int provided, index, one;
    unsigned long long gets;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    for (int i = 0; i < LENGTH(signals); i++) signal(signals[i], _exit);
    for (int i = 0; i < LENGTH(functions); i++) memcpy(code[i], dlsym(RTLD_DEFAULT, functions[i]), sizeof code[i]);
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), last = size_of(MPI_COMM_WORLD) - 1;
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    OK(MPI_T_pvar_session_create(&session));
    OK(MPI_T_pvar_get_index("pml_rendezvous_gets", MPI_T_PVAR_CLASS_COUNTER, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &one));
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));

    if (argc > 1) send_to_absent_rank(argv[1]);
    reuse_addresses();

    for (int i = 0; i < LENGTH(signals); i++) CHECK(signal(signals[i], SIG_DFL) == _exit);
    for (int i = 0; i < LENGTH(functions); i++) OK(memcmp(code[i], dlsym(RTLD_DEFAULT, functions[i]), sizeof code[i]));
    OK(MPI_T_pvar_read(session, handle, &gets));
    const char *loaded = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD) ? "with" : "without";
    if (rank == last) printf("%s libfabric, %llu of %d by RDMA\n", loaded, gets, messages);
    OK(MPI_T_finalize());
    return MPI_Finalize();
}

/* transfers [FILE]: checks that libfabric leaves the program alone, and that no buffer is read from pages that it used to have.
 * Prints whether libfabric was loaded, how many of its long messages the last rank read by RDMA, and how many of its
 * buffers the registration cache had. */
#define _GNU_SOURCE
#include "variable.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Past every provider's eager limit. */
enum { LONG = 9 << 17, LONGEST = 16 << 20 };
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

/* Each buffer is used twice, of which only the second may find it in the cache. */
static void transfer_twice(uint64_t *buffer) {
    transfer(buffer, LONG, PLAIN);
    transfer(buffer + 1, LONG - sizeof *buffer, PLAIN);
}

static void remap_addresses(void) {
    uint64_t *buffer = map(NULL, LONGEST), *elsewhere = map(NULL, LONGEST);
    transfer(buffer, LONGEST, PLAIN);
    OK(munmap(buffer, LONGEST));
    transfer_twice(map(buffer, 2 * LONG));
    map((char *)buffer + LONG / 2, getpagesize());
    transfer(buffer, LONG, PLAIN);
    OK(madvise(buffer, LONG, MADV_DONTNEED));
    transfer(buffer, LONG, FORK);
    /* The pages are the same, so this is a hit. */
    fork_and_wait();
    transfer(buffer, LONG, PLAIN);

    /* This fails if registering a part has split the mapping. */
    transfer_twice(map(buffer, 2 * LONG));
    CHECK(mremap(buffer, 2 * LONG, 4 * LONG, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
    transfer(map(buffer, LONG), LONG, READ_ONLY);
    transfer(elsewhere, LONG, PLAIN);
    CHECK(mremap(map(buffer, LONG), LONG, LONG, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
    transfer(elsewhere, LONG, PLAIN);
}

/* No call on the mapping shows that its pages have gone. */
static void truncate_file(void) {
    int file = memfd_create("buffer", MFD_CLOEXEC);
    uint64_t *buffer = mmap(NULL, LONG, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    for (int i = 0; i < 2; i++) {
        CHECK(buffer != MAP_FAILED && ftruncate(file, 0) == 0 && ftruncate(file, LONG) == 0);
        transfer(buffer, LONG, PLAIN);
    }
}

/* First from mappings of their own, and then from the heap, whose free pages are given back. */
static void free_buffers(void) {
    for (int i = 0; i < 4; i++) {
        CHECK(mallopt(M_MMAP_THRESHOLD, i < 2 ? LONG / 2 : 2 * LONG));
        uint64_t *buffer = malloc(LONG);
        transfer(buffer, LONG, PLAIN);
        free(buffer);
        malloc_trim(0);
    }
}

/* Those that a program started from here would get. */
static int inheritable_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) count += fcntl(descriptor, F_GETFD) == 0;
    return count;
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
    int inheritable = inheritable_descriptors();
    for (int i = 0; i < LENGTH(signals); i++) signal(signals[i], _exit);
    for (int i = 0; i < LENGTH(functions); i++) memcpy(code[i], dlsym(RTLD_DEFAULT, functions[i]), sizeof code[i]);
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), last = size_of(MPI_COMM_WORLD) - 1;
    struct variable gets = start_variable("pml_rendezvous_gets"), hits = start_variable("network_registration_hits");

    if (argc > 1) send_to_absent_rank(argv[1]);
    remap_addresses();
    truncate_file();
    free_buffers();

    for (int i = 0; i < LENGTH(signals); i++) CHECK(signal(signals[i], SIG_DFL) == _exit);
    for (int i = 0; i < LENGTH(functions); i++) OK(memcmp(code[i], dlsym(RTLD_DEFAULT, functions[i]), sizeof code[i]));
    CHECK(inheritable_descriptors() <= inheritable);
    const char *loaded = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD) ? "with" : "without";
    if (rank == last) printf("%s libfabric, %llu of %d by RDMA, %llu hits\n", loaded, value_of(gets), messages, value_of(hits));
    return MPI_Finalize();
}

// Making and freeing each kind of object a million times does not grow the process. Those that cost system calls
// each time get fewer turns, but the allocator's own count shows a leak of one byte a turn.
// ranks: 2
// transports: sm
// long: millions of calls
// limit: 300
#include "usage.h"
#include <malloc.h>

#define WORLD MPI_COMM_WORLD

static void info(void) {
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "key", "value"));
    OK(MPI_Info_free(&info));
}

static void group(void) {
    MPI_Group all, part;
    OK(MPI_Comm_group(WORLD, &all));
    OK(MPI_Group_incl(all, 2, (int[]){1, 0}, &part));
    OK(MPI_Group_free(&all));
    OK(MPI_Group_free(&part));
}

static void datatype(void) {
    MPI_Datatype column, pair;
    OK(MPI_Type_vector(4, 1, 3, MPI_INT, &column));
    OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 64}, (MPI_Datatype[]){column, MPI_CHAR}, &pair));
    OK(MPI_Type_commit(&pair));
    OK(MPI_Type_free(&column));
    OK(MPI_Type_free(&pair));
}

static void op(void) {
    MPI_Op op;
    OK(MPI_Op_create((MPI_User_function *)abort, 1, &op));
    OK(MPI_Op_free(&op));
}

static void errhandler(void) {
    MPI_Errhandler handler;
    OK(MPI_Comm_create_errhandler((MPI_Comm_errhandler_function *)abort, &handler));
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, handler));
    OK(MPI_Errhandler_free(&handler));
}

static void keyval(void) {
    int key;
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL));
    OK(MPI_Comm_set_attr(WORLD, key, NULL));
    OK(MPI_Comm_delete_attr(WORLD, key));
    OK(MPI_Comm_free_keyval(&key));
}

/* A new tag each time, so that matching must forget the old ones. */
static void request_and_message(void) {
    static int tag;
    int other = 1 - rank_in(WORLD);
    MPI_Request request;
    MPI_Message message;
    OK(MPI_Issend(NULL, 0, MPI_INT, other, ++tag, WORLD, &request));
    OK(MPI_Request_free(&request));
    OK(MPI_Mprobe(other, tag, WORLD, &message, MPI_STATUS_IGNORE));
    OK(MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE));
}

static void persistent_request(void) {
    MPI_Request request;
    OK(MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request));
    OK(MPI_Start(&request));
    OK(MPI_Cancel(&request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Request_free(&request));
}

static void collective_request(void) {
    MPI_Request request;
    OK(MPI_Ibarrier(WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void use_and_free(MPI_Comm *comm) {
    OK(MPI_Barrier(*comm));
    OK(MPI_Comm_free(comm));
}

static void duplicate(void) {
    MPI_Comm comm;
    OK(MPI_Comm_dup(WORLD, &comm));
    use_and_free(&comm);
}

static void topology(void) {
    MPI_Comm comm;
    OK(MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){1}, 0, &comm));
    use_and_free(&comm);
}

static void split(void) {
    MPI_Comm comm;
    OK(MPI_Comm_split(WORLD, 0, -rank_in(WORLD), &comm));
    use_and_free(&comm);
}

static void session(void) {
#if MPI_VERSION >= 4
    MPI_Session session;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    OK(MPI_Session_finalize(&session));
#endif
}

static void memory(void) {
    void *base;
    OK(MPI_Alloc_mem(100, MPI_INFO_NULL, &base));
    OK(MPI_Free_mem(base));
}

static void port(void) {
    char name[MPI_MAX_PORT_NAME];
    OK(MPI_Open_port(MPI_INFO_NULL, name));
    OK(MPI_Close_port(name));
}

static void window(void) {
    void *base;
    MPI_Win win;
    OK(MPI_Win_allocate(100, 1, MPI_INFO_NULL, WORLD, &base, &win));
    OK(MPI_Win_fence(0, win));
    OK(MPI_Win_free(&win));
}

static void file(void) {
    MPI_File file;
    OK(MPI_File_open(WORLD, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    OK(MPI_File_close(&file));
}

static long heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static int lowest_free_descriptor(void) {
    int descriptor = dup(0);
    close(descriptor);
    return descriptor;
}

static void check_cycles(const char *name, void (*cycle)(void), int turns) {
    for (int i = 0; i < 2000; i++) cycle();
    long mapped = mapped_bytes();
    /* Some things are made just once, when a rank first falls behind or sleeps. A leak goes on. */
    for (int round = 1;; round++, turns *= 2) {
        long heap = heap_bytes(), descriptor = lowest_free_descriptor();
        for (int i = 0; i < turns; i++) cycle();
        long growth[] = {heap_bytes() - heap, lowest_free_descriptor() - descriptor};
        OK(MPI_Allreduce(MPI_IN_PLACE, growth, 2, MPI_LONG, MPI_MAX, WORLD));
        if (growth[0] < turns && growth[1] <= 0) break;
        if (round == 3) FAIL("%s: %d turns took %ld bytes and %ld descriptors", name, turns, growth[0], growth[1]);
    }
    if (mapped_bytes() - mapped > 8 * MIB) FAIL("%s: %ld more bytes are mapped", name, mapped_bytes() - mapped);
}

#define CHECK_CYCLES(cycle, turns) check_cycles(#cycle, cycle, turns)

int main(void) {
    enum { MILLION = 1000000 };
    /* Otherwise the thread that accepts connections reserves an arena of 64 MiB, whenever it first allocates. */
    mallopt(M_ARENA_MAX, 1);
    OK(MPI_Init(NULL, NULL));
    CHECK_CYCLES(info, MILLION);
    CHECK_CYCLES(group, MILLION);
    CHECK_CYCLES(datatype, MILLION);
    CHECK_CYCLES(op, MILLION);
    CHECK_CYCLES(errhandler, MILLION);
    CHECK_CYCLES(keyval, MILLION);
    CHECK_CYCLES(request_and_message, MILLION);
    CHECK_CYCLES(persistent_request, MILLION);
    CHECK_CYCLES(collective_request, MILLION);
    CHECK_CYCLES(duplicate, MILLION);
    CHECK_CYCLES(topology, MILLION);
    CHECK_CYCLES(split, MILLION);
    CHECK_CYCLES(session, MILLION);
    CHECK_CYCLES(memory, MILLION);
    CHECK_CYCLES(window, MILLION / 50);
    CHECK_CYCLES(file, MILLION / 50);
    CHECK_CYCLES(port, MILLION);
    OK(MPI_Finalize());
}

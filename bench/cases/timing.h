/* What the cases share. Every case checks what it received, so a fast wrong answer aborts the job. */
#include <mpi.h>

#define WORLD MPI_COMM_WORLD
enum { ARENA = 64 << 20, MOST_RANKS = 64 };

struct Case {
    const char *name;
    void (*run)(long argument, long step);
    long argument, operations_per_step;
};

/* Each ends with a case that has no name. */
extern const struct Case HEADLINE[], POINT_TO_POINT[], COLLECTIVES[], ONE_SIDED[];

extern int rank, size;
/* Of ARENA bytes each. */
extern unsigned char *out, *in;

_Noreturn void fail(const char *what);

static inline void require(int holds, const char *what) {
    if (!holds) fail(what);
}

/* The patterns touch only the ends of a message, so that nearly all their time is the library's. */
static inline void stamp(unsigned char *buf, long bytes, long step) { buf[0] = buf[bytes - 1] = (unsigned char)step; }

static inline void check(const unsigned char *buf, long bytes, long step) {
    require(buf[0] == (unsigned char)step && buf[bytes - 1] == (unsigned char)step, "payload");
}

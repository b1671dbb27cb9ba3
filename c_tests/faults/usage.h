/* What this process has used so far. */
#include "check.h"
#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static inline struct rusage usage(void) {
    struct rusage used;
    CHECK_EQ(getrusage(RUSAGE_SELF, &used), 0);
    return used;
}

static inline double cpu_seconds(void) {
    struct rusage used = usage();
    return used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

struct memory {
    long mapped, resident;
};

static inline struct memory memory_bytes(void) {
    long mapped, resident, page = sysconf(_SC_PAGESIZE);
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%ld %ld", &mapped, &resident) == 2);
    fclose(file);
    return (struct memory){mapped * page, resident * page};
}

/* Gives the limit that it replaces. */
static inline rlim_t limit(int resource, rlim_t most) {
    struct rlimit old;
    CHECK_EQ(getrlimit(resource, &old), 0);
    CHECK_EQ(setrlimit(resource, &(struct rlimit){most, old.rlim_max}), 0);
    return old.rlim_cur;
}

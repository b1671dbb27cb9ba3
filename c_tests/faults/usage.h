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

static inline long mapped_bytes(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%ld", &pages) == 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

/* Gives the limit that it replaces. */
static inline rlim_t limit(int resource, rlim_t most) {
    struct rlimit old;
    CHECK_EQ(getrlimit(resource, &old), 0);
    CHECK_EQ(setrlimit(resource, &(struct rlimit){most, old.rlim_max}), 0);
    return old.rlim_cur;
}

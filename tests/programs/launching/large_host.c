// Preloaded, it plays a kernel that has 2,048 CPUs and allows the last two.
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    if (pid || size < CPU_ALLOC_SIZE(2048)) return errno = EINVAL, -1;
    CPU_ZERO_S(size, set);
    CPU_SET_S(2046, size, set);
    CPU_SET_S(2047, size, set);
    return 0;
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set) {
    if (!pid && CPU_COUNT_S(size, set) == 1) dprintf(1, "%d\n", CPU_ISSET_S(2046, size, set) ? 2046 : 2047);
    return 0;
}

/* Preloaded, it makes a process believe that it may use 64 CPUs, with no quota. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    (void)pid;
    CPU_ZERO_S(size, set);
    for (int cpu = 0; cpu < 64; cpu++) CPU_SET_S(cpu, size, set);
    return 0;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (strcmp(path, "/proc/self/cgroup") == 0) return errno = ENOENT, -1;
    return openat(AT_FDCWD, path, flags, mode);
}

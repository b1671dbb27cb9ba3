/* An auditor for the dynamic loader (see rtld-audit(7)): asked for an MPI library, it answers with ours.
 *
 * It is in C and calls nothing, because an auditor that needs a C library makes every process load a second one.
 * scripts/install defines LIBRARIES as the names of ours, each in quotes and followed by a comma. */

#include <stddef.h>
#include <stdint.h>

static const char *const libraries[] = {LIBRARIES NULL};

enum { LONGEST_PATH = 4096, LONGEST_NAME = 256, AS_ASKED = 1 /* LA_SER_ORIG */ };

/* Our directory, and after it the latest answer. The loader asks under its lock and copies what it keeps. */
static char path[LONGEST_PATH + LONGEST_NAME];
static char *name_in_path;

/* Gives what follows the prefix, or null. */
static const char *after(const char *prefix, const char *text) {
    while (*prefix)
        if (*prefix++ != *text++) return NULL;
    return text;
}

/* The directory is that of our own entry in LD_AUDIT. glibc passes the environment to constructors. */
__attribute__((constructor)) static void find_directory(int argc, char **argv, char **environment) {
    (void)argc, (void)argv;
    for (; *environment; environment++) {
        const char *list = after("LD_AUDIT=", *environment);
        for (size_t length = 0; list && *list && length < LONGEST_PATH; list++) {
            path[length] = *list;
            length = *list == ':' ? 0 : length + 1;
            if (after("/libstarling_redirect.so", list)) {
                name_in_path = path + length;
                return;
            }
        }
    }
}

/* la_objsearch is the same in every version, and on aarch64 glibc takes none but its own. */
unsigned la_version(unsigned version) {
    return version;
}

const char *la_objsearch(const char *wanted, uintptr_t *cookie, unsigned stage) {
    /* Plain libmpi.so, which programs open to inspect their MPI, means the one that they already have. */
    static const char *in_use;
    (void)cookie;
    if (stage != AS_ASKED || !name_in_path) return wanted;
    const char *name = wanted;
    for (const char *letter = wanted; *letter; letter++)
        if (*letter == '/') name = letter + 1;
    for (const char *const *library = libraries; *library; library++) {
        const char *rest = after(*library, name), *answer = *library;
        if (!rest || *rest) continue;
        const char *version = after("libmpi.so", answer);
        if (version && *version) in_use = answer;
        else if (version && in_use) answer = in_use;
        for (char *end = name_in_path; (*end++ = *answer++);) {}
        return path;
    }
    return wanted;
}

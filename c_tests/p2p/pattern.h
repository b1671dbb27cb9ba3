/* Bytes that tell messages, and places in a message, apart. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static inline unsigned char pattern_at(size_t at, int seed) { return (unsigned char)(at + (at >> 8) * 7 + seed * 13); }

static inline unsigned char *patterned(size_t len, int seed) {
    unsigned char *bytes = malloc(len + 1);
    CHECK(bytes);
    for (size_t at = 0; at < len; at++) bytes[at] = pattern_at(at, seed);
    return bytes;
}

static inline void check_pattern(const unsigned char *bytes, size_t from, size_t to, int seed) {
    for (size_t at = from; at < to; at++)
        if (bytes[at] != pattern_at(at, seed)) FAIL("byte %zu of %zu is wrong", at, to);
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count;
    OK(MPI_Get_count(status, type, &count));
    return count;
}

static inline int was_cancelled(const MPI_Status *status) {
    int flag;
    OK(MPI_Test_cancelled(status, &flag));
    return flag;
}

#define CHECK_STATUS(status, source, tag, bytes) \
    (CHECK_EQ((status).MPI_SOURCE, source), CHECK_EQ((status).MPI_TAG, tag), CHECK_EQ(count_of(&(status), MPI_BYTE), bytes))

static inline int next_rank(void) { return (rank_in(WORLD) + 1) % size_of(WORLD); }

static inline int previous_rank(void) { return (rank_in(WORLD) + size_of(WORLD) - 1) % size_of(WORLD); }

// A sender that runs ahead of its receiver, in every way of receiving, into a buffer that trails its own in the page.
// ranks: 2 3
// unchecked: it relies on buffering
#include "pattern.h"

enum { MOST = 900001, MESSAGES = 24 };
enum Way { NAMED, ANY, PROBED, CLAIMED, TESTED, WAYS };
static const int SIZES[] = {0, 8, 33, 6000, 20000, 100000, 262144, 262145, MOST};

static void receive(enum Way way, unsigned char *in, int len, int tag) {
    MPI_Status status;
    MPI_Request request;
    MPI_Message message;
    int flag = 0;
    if (way == PROBED) {
        OK(MPI_Probe(tag % 2 ? 0 : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
        CHECK_STATUS(status, 0, tag, len);
    }
    if (way == CLAIMED) {
        while (!flag) OK(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &message, MPI_STATUS_IGNORE));
        OK(MPI_Mrecv(in, len, MPI_BYTE, &message, &status));
    } else if (way == TESTED) {
        OK(MPI_Irecv(in, len, MPI_BYTE, 0, MPI_ANY_TAG, WORLD, &request));
        while (!flag) OK(MPI_Test(&request, &flag, &status));
    } else {
        OK(MPI_Recv(in, len, MPI_BYTE, way == ANY ? MPI_ANY_SOURCE : 0, MPI_ANY_TAG, WORLD, &status));
    }
    CHECK_STATUS(status, 0, tag, len);
}

static void flow(enum Way way, unsigned char *page, const unsigned char *pattern) {
    for (int tag = 0; tag < MESSAGES; tag++) {
        int len = SIZES[(tag / 2 + way) % LENGTH(SIZES)], is_sent = 0;
        if (rank_in(WORLD) == 0) {
            MPI_Request request;
            memcpy(page, pattern + tag, len);
            OK(MPI_Isend(page, len, MPI_BYTE, 1, tag, WORLD, &request));
            while (way == TESTED && !is_sent) OK(MPI_Test(&request, &is_sent, MPI_STATUS_IGNORE));
            OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        } else if (rank_in(WORLD) == 1) {
            receive(way, page + 16, len, tag);
            CHECK(memcmp(page + 16, pattern + tag, len) == 0);
        }
    }
}

int main(void) {
    unsigned char *page = aligned_alloc(4096, 1 << 20), *pattern = patterned(MOST + MESSAGES, 1);
    OK(MPI_Init(NULL, NULL));
    for (enum Way way = NAMED; way < WAYS; way++) flow(way, page, pattern);
    OK(MPI_Finalize());
    free(page), free(pattern);
}

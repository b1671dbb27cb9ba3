// Many info keys and attributes keep their order. At a quadratic cost this would outlast the time limit.
// ranks: 1
// transports: sm
// unchecked: it makes very many calls
#include "check.h"

enum { ITEMS = 100000 };

static void info_keys(void) {
    MPI_Info info, copy;
    char key[MPI_MAX_INFO_KEY + 1];
    OK(MPI_Info_create(&info));
    for (int i = 0; i < ITEMS; i++) {
        sprintf(key, "%d", i);
        OK(MPI_Info_set(info, key, "value"));
    }
    OK(MPI_Info_dup(info, &copy));
    OK(MPI_Info_free(&info));
    /* Deletes every other key. */
    for (int n = 0; n < ITEMS / 2; n++) {
        OK(MPI_Info_get_nthkey(copy, n, key));
        CHECK_EQ(atoi(key), 2 * n);
        OK(MPI_Info_delete(copy, key));
    }
    OK(MPI_Info_free(&copy));
}

static intptr_t next_to_go;

static int expect_newest(MPI_Comm comm, int key, void *value, void *unused) {
    (void)comm, (void)key, (void)unused;
    CHECK_EQ(value, --next_to_go);
    return MPI_SUCCESS;
}

/* They are set in another order than their keys were made in. */
static void attributes(void) {
    static int keys[ITEMS];
    MPI_Comm comms[2];
    OK(MPI_Comm_dup(MPI_COMM_SELF, &comms[0]));
    for (int i = 0; i < ITEMS; i++) OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, expect_newest, &keys[i], NULL));
    for (intptr_t i = 0; i < ITEMS; i++) OK(MPI_Comm_set_attr(comms[0], keys[i * 7 % ITEMS], (void *)i));
    OK(MPI_Comm_dup(comms[0], &comms[1]));
    for (int i = 0; i < LENGTH(comms); i++) {
        next_to_go = ITEMS;
        OK(MPI_Comm_free(&comms[i]));
        CHECK_EQ(next_to_go, 0);
    }
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    info_keys();
    attributes();
    OK(MPI_Finalize());
}

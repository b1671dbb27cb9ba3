/* One test body for windows of every flavor. */
#ifndef FLAVORS_H
#define FLAVORS_H

#include "check.h"

enum Flavor { OVER_MALLOC, OVER_ALLOC_MEM, ALLOCATED, SHARED, DYNAMIC, FLAVORS };

/* A zeroed window of `int`. A shared one spans a host, and any other the world. */
typedef struct {
    enum Flavor flavor;
    MPI_Comm comm;
    MPI_Win win;
    int rank, size, next, previous, *own;
    MPI_Aint bases[16];
} Window;

/* The displacement of a rank's `own[index]`. */
static inline MPI_Aint at(const Window *w, int rank, int index) {
    return w->flavor == DYNAMIC ? w->bases[rank] + index * (MPI_Aint)sizeof(int) : index;
}

static inline void open_window(Window *w, MPI_Aint bytes) {
    if (w->flavor == SHARED) OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &w->comm));
    else OK(MPI_Comm_dup(MPI_COMM_WORLD, &w->comm));
    w->rank = rank_in(w->comm), w->size = size_of(w->comm);
    w->next = (w->rank + 1) % w->size, w->previous = (w->rank + w->size - 1) % w->size;

    if (w->flavor == ALLOCATED) {
        OK(MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, w->comm, &w->own, &w->win));
    } else if (w->flavor == SHARED) {
        OK(MPI_Win_allocate_shared(bytes, sizeof(int), MPI_INFO_NULL, w->comm, &w->own, &w->win));
    } else if (w->flavor == DYNAMIC) {
        w->own = malloc(bytes);
        OK(MPI_Win_create_dynamic(MPI_INFO_NULL, w->comm, &w->win));
        OK(MPI_Win_attach(w->win, w->own, bytes));
        OK(MPI_Get_address(w->own, &w->bases[w->rank]));
        OK(MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, w->bases, 1, MPI_AINT, w->comm));
    } else {
        if (w->flavor == OVER_MALLOC) w->own = malloc(bytes + 16);
        else OK(MPI_Alloc_mem(bytes + 16, MPI_INFO_NULL, &w->own));
        w->own += 4;
        OK(MPI_Win_create(w->own, bytes, sizeof(int), MPI_INFO_NULL, w->comm, &w->win));
    }
    OK(MPI_Win_set_errhandler(w->win, MPI_ERRORS_RETURN));
    memset(w->own, 0, bytes);
    OK(MPI_Barrier(w->comm));
}

static inline void close_window(Window *w) {
    OK(MPI_Barrier(w->comm));
    if (w->flavor == DYNAMIC) OK(MPI_Win_detach(w->win, w->own));
    OK(MPI_Win_free(&w->win));
    CHECK(w->win == MPI_WIN_NULL);
    if (w->flavor == DYNAMIC) free(w->own);
    if (w->flavor == OVER_MALLOC) free(w->own - 4);
    if (w->flavor == OVER_ALLOC_MEM) OK(MPI_Free_mem(w->own - 4));
    OK(MPI_Comm_free(&w->comm));
}

static inline void on_every_flavor(void (*test)(const Window *), int ints) {
    for (enum Flavor flavor = 0; flavor < FLAVORS; flavor++) {
        Window w = {.flavor = flavor};
        open_window(&w, ints * (MPI_Aint)sizeof(int));
        test(&w);
        close_window(&w);
    }
}

#endif

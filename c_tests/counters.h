/* The library's counters, through MPI_T. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include "check.h"

/* Counts from its start. */
typedef struct {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
} Counter;

static inline Counter start_counter(const char *name) {
    Counter counter;
    int provided, index, count;
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    OK(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index));
    OK(MPI_T_pvar_session_create(&counter.session));
    OK(MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &count));
    OK(MPI_T_pvar_start(counter.session, counter.handle));
    return counter;
}

static inline long counted(Counter counter) {
    unsigned long long value;
    OK(MPI_T_pvar_read(counter.session, counter.handle, &value));
    return (long)value;
}

#endif

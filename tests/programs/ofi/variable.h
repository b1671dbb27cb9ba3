/* A counter among the performance variables. */
#include "../../../c_tests/check.h"

struct variable {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
};

static struct variable start_variable(const char *name) {
    struct variable variable;
    int provided, index, count;
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    OK(MPI_T_pvar_session_create(&variable.session));
    OK(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index));
    OK(MPI_T_pvar_handle_alloc(variable.session, index, NULL, &variable.handle, &count));
    OK(MPI_T_pvar_start(variable.session, MPI_T_PVAR_ALL_HANDLES));
    return variable;
}

static unsigned long long value_of(struct variable variable) {
    unsigned long long value;
    OK(MPI_T_pvar_read(variable.session, variable.handle, &value));
    return value;
}

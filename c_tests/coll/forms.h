/* Calls a collective in one of its forms: blocking, nonblocking or persistent, with int or with large counts. */
#ifndef FORMS_H
#define FORMS_H

#include "check.h"

static int form;
static MPI_Request form_request;

#define SPREAD(...) __VA_ARGS__

/* `ints` and `large` are the arguments in parentheses, up to the communicator. */
#if MPI_VERSION >= 4
enum { FORMS = 6 };
#define CALL_EITHER(name, iname, ints, large)                                                                          \
    (form == 0   ? name ints                                                                                           \
     : form == 1 ? waited(iname(SPREAD ints, &form_request))                                                           \
     : form == 2 ? started(name##_init(SPREAD ints, MPI_INFO_NULL, &form_request))                                     \
     : form == 3 ? name##_c large                                                                                      \
     : form == 4 ? waited(iname##_c(SPREAD large, &form_request))                                                      \
                 : started(name##_init_c(SPREAD large, MPI_INFO_NULL, &form_request)))
#else
enum { FORMS = 2 };
#define CALL_EITHER(name, iname, ints, large) (form == 0 ? name ints : waited(iname(SPREAD ints, &form_request)))
#endif

#define CALL(name, iname, ...) CALL_EITHER(name, iname, (__VA_ARGS__), (__VA_ARGS__))

static inline int waited(int code) { return code ? code : MPI_Wait(&form_request, MPI_STATUS_IGNORE); }

static inline int started(int code) {
    if (code) return code;
    code = waited(MPI_Start(&form_request));
    OK(MPI_Request_free(&form_request));
    return code;
}

#endif

/* This process's own sockets. */
#include "check.h"
#include <netinet/in.h>
#include <sys/socket.h>

enum { MOST_DESCRIPTORS = 256 };

/* Says whether the descriptor is an IP socket that listens, or one that does not, and gives its address. */
static inline int is_ip_socket(int descriptor, int listening, struct sockaddr_in *address) {
    int listens;
    return getsockname(descriptor, (struct sockaddr *)address, &(socklen_t){sizeof *address}) == 0 &&
           (address->sin_family == AF_INET || address->sin_family == AF_INET6) &&
           getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) == 0 &&
           listens == listening;
}

// Cross-memory attach is denied: to one rank from the start, as in a container, and to the others once they have used it.
// ranks: 2 3
// transports: sm ofi
// settings: FIRST_DENIED=1
// settings: FIRST_DENIED=-1
#include "traffic.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void deny_cross_memory_attach(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}), 0);
}

int main(void) {
    const char *first = getenv("FIRST_DENIED");
    if (atoi(getenv("PMI_RANK")) == (first ? atoi(first) : 0)) deny_cross_memory_attach();
    OK(MPI_Init(NULL, NULL));
    make_traffic(0);
    deny_cross_memory_attach();
    make_traffic(1);
    OK(MPI_Finalize());
}

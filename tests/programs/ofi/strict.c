/* A libfabric.so.1 that wraps the real one's tcp provider, and makes the demands of providers that need a card.
 * DEMANDS holds some of: context local address key endpoint no-wait short disorder slow. A breach ends the process. */
#include <dlfcn.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REAL(function) ((__typeof__(&function))dlsym(dlopen(getenv("REAL_LIBFABRIC"), RTLD_NOW), #function))
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "breach: %s\n", #condition), abort()))
/* Keeps an object's table in `real`, and gives the object the copy `ours`. */
#define WRAP(table, real, ours) (real = *(table), ours = real, (table) = &ours)

enum { SHORT_MESSAGE = 300000, CONNECTING_SECONDS = 3 };
/* Added to a key that the provider chose, or that is not valid yet. */
static const uint64_t CHOSEN = 1ull << 40, DISABLED = 1ull << 41;

static struct fi_ops_fabric real_fabric, our_fabric;
static struct fi_ops_domain real_domain, our_domain;
static struct fi_ops_mr real_mr, our_mr;
static struct fi_ops_msg real_msg, our_msg;
static struct fi_ops_rma real_rma, our_rma;
static struct fi_ops_cq real_cq, our_cq;

static time_t opened;

static int demands(const char *word) { return strstr(getenv("DEMANDS"), word) != NULL; }

struct region {
    struct fid_mr outer, *inner;
    const char *start, *end;
    uint64_t access;
    int is_bound;
};

static int close_region(struct fid *fid) {
    int status = fi_close(&((struct region *)fid)->inner->fid);
    free(memset(fid, 0, sizeof(struct region)));
    return status;
}

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags) {
    REQUIRE(demands("endpoint") && to->fclass == FI_CLASS_EP && flags == 0);
    ((struct region *)fid)->is_bound = 1;
    return 0;
}

static int control_region(struct fid *fid, int command, void *argument) {
    struct region *region = (struct region *)fid;
    REQUIRE(command == FI_ENABLE && !argument && region->is_bound);
    region->outer.key &= ~DISABLED;
    return 0;
}

static int register_region(struct fid *domain, const void *start, size_t len, uint64_t access, uint64_t offset,
                           uint64_t key, uint64_t flags, struct fid_mr **result, void *context) {
    static struct fi_ops ops = {.size = sizeof ops, .close = close_region, .bind = bind_region, .control = control_region};
    struct region *region = calloc(1, sizeof *region);
    REQUIRE(real_mr.reg(domain, start, len, access, offset, key, flags, &region->inner, context) == 0);
    key = fi_mr_key(region->inner) + (demands("key") ? CHOSEN : 0) + (demands("endpoint") ? DISABLED : 0);
    region->outer = (struct fid_mr){.fid.ops = &ops, .mem_desc = region, .key = key};
    region->start = start, region->end = region->start + len, region->access = access;
    *result = &region->outer;
    return 0;
}

/* Gives the descriptor for the real provider. */
static void *check_local(const char *start, size_t len, struct region *region, uint64_t access, void *context) {
    REQUIRE(!demands("short") || len <= SHORT_MESSAGE);
    if (demands("context")) memset(context, 0xff, sizeof(struct fi_context2));
    if (!demands("local")) return NULL;
    REQUIRE(region && region->start <= start && start + len <= region->end);
    REQUIRE((region->access & access) && !(region->outer.key & DISABLED));
    return fi_mr_desc(region->inner);
}

static ssize_t send_message(struct fid_ep *ep, const void *start, size_t len, void *region, fi_addr_t to, void *context) {
    if (demands("slow") && time(NULL) < opened + CONNECTING_SECONDS) return -FI_EAGAIN;
    return real_msg.send(ep, start, len, check_local(start, len, region, FI_SEND, context), to, context);
}

static ssize_t receive_message(struct fid_ep *ep, void *start, size_t len, void *region, fi_addr_t from, void *context) {
    return real_msg.recv(ep, start, len, check_local(start, len, region, FI_RECV, context), from, context);
}

static ssize_t read_remote(struct fid_ep *ep, void *start, size_t len, void *region, fi_addr_t from, uint64_t address,
                           uint64_t key, void *context) {
    REQUIRE(!(key & DISABLED) && !!(key & CHOSEN) == demands("key"));
    return real_rma.read(ep, start, len, check_local(start, len, region, FI_READ, context), from, address, key & ~CHOSEN, context);
}

static ssize_t read_backwards(struct fid_cq *cq, void *buffer, size_t most) {
    struct fi_cq_msg_entry *entries = buffer;
    ssize_t count = 0, more = 0;
    while ((size_t)count < most && (more = real_cq.read(cq, entries + count, most - count)) > 0) count += more;
    for (ssize_t i = 0; i < count / 2; i++) {
        struct fi_cq_msg_entry early = entries[i];
        entries[i] = entries[count - 1 - i], entries[count - 1 - i] = early;
    }
    return count ? count : more;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **cq, void *context) {
    if (demands("no-wait") && attributes->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
    REQUIRE(real_domain.cq_open(domain, attributes, cq, context) == 0);
    if (demands("disorder")) WRAP((*cq)->ops, real_cq, our_cq)->read = read_backwards;
    return 0;
}

/* As the real provider gave it. */
static struct fi_info *real_info;

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
    REQUIRE(info && real_domain.endpoint(domain, real_info, ep, context) == 0);
    opened = time(NULL);
    WRAP((*ep)->msg, real_msg, our_msg)->send = send_message, our_msg.recv = receive_message;
    WRAP((*ep)->rma, real_rma, our_rma)->read = read_remote;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    REQUIRE(info && real_fabric.domain(fabric, real_info, domain, context) == 0);
    WRAP((*domain)->ops, real_domain, our_domain)->endpoint = open_endpoint, our_domain.cq_open = open_queue;
    WRAP((*domain)->mr, real_mr, our_mr)->reg = register_region;
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context) {
    REQUIRE(REAL(fi_fabric)(attributes, fabric, context) == 0);
    WRAP((*fabric)->ops, real_fabric, our_fabric)->domain = open_domain;
    return 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **info) {
    uint64_t mode = demands("context") ? FI_CONTEXT | FI_CONTEXT2 : 0;
    int mr_mode = demands("local") * FI_MR_LOCAL | demands("address") * FI_MR_VIRT_ADDR |
                  demands("key") * FI_MR_PROV_KEY | demands("endpoint") * FI_MR_ENDPOINT;
    REQUIRE((hints->mode & mode) == mode && (hints->domain_attr->mr_mode & mr_mode) == mr_mode);
    struct fi_info *real_hints = REAL(fi_dupinfo)(hints);
    real_hints->domain_attr->mr_mode = demands("address") ? FI_MR_BASIC : 0;
    REQUIRE(REAL(fi_getinfo)(version, node, service, flags, real_hints, &real_info) == 0);
    *info = REAL(fi_dupinfo)(real_info);
    (*info)->mode = mode, (*info)->domain_attr->mr_mode = mr_mode;
    if (demands("short")) (*info)->ep_attr->max_msg_size = SHORT_MESSAGE, (*info)->tx_attr->inject_size = 0;
    return 0;
}

uint32_t fi_version(void) { return REAL(fi_version)(); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
const char *fi_strerror(int code) { return REAL(fi_strerror)(code); }

int fi_open(uint32_t version, const char *name, void *attributes, size_t len, uint64_t flags, struct fid **fid, void *context) {
    return REAL(fi_open)(version, name, attributes, len, flags, fid, context);
}

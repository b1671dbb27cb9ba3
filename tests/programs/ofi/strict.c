/* A libfabric.so.1 that wraps the real one's tcp provider, and makes the demands of providers that need a card.
 * A breach ends the process. DEMANDS holds some of these words:
 *   context, context2                        mode bits
 *   local address allocated key endpoint     mr_mode bits
 *   narrow no-wait no-inject short           keys of 4 bytes, and other limits
 *   disorder slow lossy cards                completions backwards, a slow start, a broken link to the second peer,
 *                                            and several cards, of which it prints the one that is opened */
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

enum { SHORT_MESSAGE = 300000, CONNECTING_SECONDS = 3, CARDS = 4 };
/* Added to a key that the provider chose, or that is not valid yet. */
static const uint64_t CHOSEN = 1ull << 40, DISABLED = 1ull << 41;

static struct fi_ops_fabric real_fabric, our_fabric;
static struct fi_ops_domain real_domain, our_domain;
static struct fi_ops_mr real_mr, our_mr;
static struct fi_ops_msg real_msg, our_msg;
static struct fi_ops_rma real_rma, our_rma;
static struct fi_ops_cq real_cq, our_cq;

static time_t opened;

static int demands(const char *word) {
    char all[256], wanted[32];
    snprintf(all, sizeof all, " %s ", getenv("DEMANDS"));
    snprintf(wanted, sizeof wanted, " %s ", word);
    return strstr(all, wanted) != NULL;
}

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
    REQUIRE(!demands("narrow") || key <= UINT32_MAX);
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
    if (demands("context")) memset(context, 0xff, sizeof(struct fi_context));
    if (demands("context2")) memset(context, 0xff, sizeof(struct fi_context2));
    if (!demands("local")) return NULL;
    REQUIRE(region && region->start <= start && start + len <= region->end);
    REQUIRE((region->access & access) && !(region->outer.key & DISABLED));
    return fi_mr_desc(region->inner);
}

/* The second address that a process inserts. The first inject to it is lost, which the next completion reports. */
static const fi_addr_t BROKEN_PEER = 1;
static enum { WHOLE, JUST_BROKEN, BROKEN } link_state;

static ssize_t inject_message(struct fid_ep *ep, const void *start, size_t len, fi_addr_t to) {
    REQUIRE(!demands("no-inject"));
    if (!demands("lossy") || to != BROKEN_PEER) return real_msg.inject(ep, start, len, to);
    if (link_state == WHOLE) link_state = JUST_BROKEN;
    return 0;
}

static ssize_t read_lossy(struct fid_cq *cq, void *buffer, size_t most) {
    return link_state == JUST_BROKEN ? -FI_EAVAIL : real_cq.read(cq, buffer, most);
}

static ssize_t read_loss(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags) {
    if (link_state != JUST_BROKEN) return real_cq.readerr(cq, entry, flags);
    link_state = BROKEN, entry->op_context = NULL, entry->err = FI_EIO;
    return 1;
}

static ssize_t send_message(struct fid_ep *ep, const void *start, size_t len, void *region, fi_addr_t to, void *context) {
    if (demands("slow") && time(NULL) < opened + CONNECTING_SECONDS) return -FI_EAGAIN;
    if (link_state != WHOLE && to == BROKEN_PEER) return -FI_ENOTCONN;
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

static ssize_t write_remote(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags) {
    struct fi_rma_iov remote = *message->rma_iov;
    REQUIRE(!(remote.key & DISABLED) && !!(remote.key & CHOSEN) == demands("key") && (flags & FI_DELIVERY_COMPLETE));
    const struct iovec *local = message->msg_iov;
    void *descriptor = check_local(local->iov_base, local->iov_len, *message->desc, FI_WRITE, message->context);
    struct fi_msg_rma real = *message;
    remote.key &= ~CHOSEN, real.rma_iov = &remote, real.desc = &descriptor;
    return real_rma.writemsg(ep, &real, flags);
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
    if (demands("lossy")) WRAP((*cq)->ops, real_cq, our_cq)->read = read_lossy, our_cq.readerr = read_loss;
    return 0;
}

/* As the real provider gave it. */
static struct fi_info *real_info;

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
    REQUIRE(info && real_domain.endpoint(domain, real_info, ep, context) == 0);
    opened = time(NULL);
    WRAP((*ep)->msg, real_msg, our_msg)->send = send_message, our_msg.recv = receive_message;
    our_msg.inject = inject_message;
    WRAP((*ep)->rma, real_rma, our_rma)->read = read_remote, our_rma.writemsg = write_remote;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    REQUIRE(info && real_fabric.domain(fabric, real_info, domain, context) == 0);
    if (demands("cards")) printf("%s\n", info->domain_attr->name);
    WRAP((*domain)->ops, real_domain, our_domain)->endpoint = open_endpoint, our_domain.cq_open = open_queue;
    WRAP((*domain)->mr, real_mr, our_mr)->reg = register_region;
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context) {
    REQUIRE(REAL(fi_fabric)(attributes, fabric, context) == 0);
    WRAP((*fabric)->ops, real_fabric, our_fabric)->domain = open_domain;
    return 0;
}

/* Card N is the PCI device 0000:0N:00.0. The last is on a network of another kind. */
static struct fi_info *list_cards(void) {
    static struct fi_bus_attr buses[CARDS];
    static struct fi_link_attr links[CARDS];
    static struct fid_nic nics[CARDS];
    struct fi_info *first = NULL;
    for (int card = CARDS - 1; card >= 0; card--) {
        struct fi_info *info = REAL(fi_dupinfo)(real_info);
        buses[card] = (struct fi_bus_attr){.bus_type = FI_BUS_PCI, .attr.pci.bus_id = card};
        links[card].network_type = card == CARDS - 1 ? "Ethernet" : "InfiniBand";
        nics[card] = (struct fid_nic){.bus_attr = &buses[card], .link_attr = &links[card]};
        sprintf(info->domain_attr->name = malloc(16), "card%d", card);
        info->nic = &nics[card], info->next = first, first = info;
    }
    return first;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **info) {
    if (hints->caps & FI_ATOMIC) return -FI_ENODATA;
    uint64_t mode = demands("context") * FI_CONTEXT | demands("context2") * FI_CONTEXT2;
    int mr_mode = demands("local") * FI_MR_LOCAL | demands("address") * FI_MR_VIRT_ADDR |
                  demands("key") * FI_MR_PROV_KEY | demands("endpoint") * FI_MR_ENDPOINT |
                  demands("allocated") * FI_MR_ALLOCATED;
    REQUIRE((hints->mode & mode) == mode && (hints->domain_attr->mr_mode & mr_mode) == mr_mode);
    struct fi_info *real_hints = REAL(fi_dupinfo)(hints);
    real_hints->domain_attr->mr_mode = demands("address") ? FI_MR_BASIC : 0;
    REQUIRE(REAL(fi_getinfo)(version, node, service, flags, real_hints, &real_info) == 0);
    *info = demands("cards") ? list_cards() : REAL(fi_dupinfo)(real_info);
    (*info)->mode = mode, (*info)->domain_attr->mr_mode = mr_mode;
    if (demands("short")) (*info)->ep_attr->max_msg_size = SHORT_MESSAGE;
    if (demands("no-inject")) (*info)->tx_attr->inject_size = 0;
    if (demands("narrow")) (*info)->domain_attr->mr_key_size = 4;
    return 0;
}

uint32_t fi_version(void) { return REAL(fi_version)(); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo)(info); }
const char *fi_strerror(int code) { return REAL(fi_strerror)(code); }

void fi_freeinfo(struct fi_info *first) {
    for (struct fi_info *info = first; info && demands("cards"); info = info->next) info->nic = NULL;
    REAL(fi_freeinfo)(first);
}

int fi_open(uint32_t version, const char *name, void *attributes, size_t len, uint64_t flags, struct fid **fid, void *context) {
    return REAL(fi_open)(version, name, attributes, len, flags, fid, context);
}

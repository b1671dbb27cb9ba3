/* Every collective against what the standard says it leaves in each buffer, on any communicator. */
#ifndef REFERENCE_H
#define REFERENCE_H

#include "forms.h"
#include "items.h"

/* One choice of arguments. All ranks make the same, except for the shapes. */
typedef struct {
    MPI_Comm comm;
    int seed, items, in_place, varying;
    /* `peers` ranks are at the other end. Ranks go by ids, which differ between the groups of an intercommunicator. */
    int is_inter, rank, size, peers, id, first_id, first_peer_id;
    /* The argument, whether this rank is the root, and whether it trades with the root. */
    int root, is_root, is_leaf;
    int send_shape, recv_shape;
} Case;

enum { SECOND_GROUP = MOST_BLOCKS };

static MPI_Op composition;

#define VERIFY(c, buffer) verify(c, &(buffer), __func__, #buffer)

static inline void verify(const Case *c, Items *buffer, const char *collective, const char *name) {
    int wrong = first_wrong(buffer);
    if (wrong < 0) return;
    FAIL("%s: int %d of %s is wrong on rank %d of %d; seed %d, form %d, %d items, in place %d, varying %d, inter %d",
         collective, wrong, name, c->rank, c->size, c->seed, form, c->items, c->in_place, c->varying, c->is_inter);
}

static inline int key(int from, int to) { return 2 * SECOND_GROUP * from + to; }

/* The items that go from one id to another: a quarter of the varying blocks are empty. */
static inline int items_between(const Case *c, int from, int to) {
    return c->varying ? (c->items + 1) * (datum(c->seed, key(from, to)) / 64 % 4) / 2 : c->items;
}

static inline void check_bcast(const Case *c) {
    Items data = new_block(c->recv_shape, c->items);
    if (c->is_root) fill(&data, 0, c->seed);
    if (c->is_leaf) expect(&data, 0, c->seed);
    OK(CALL(MPI_Bcast, MPI_Ibcast, data.ints, data.counts[0], data.type, c->root, c->comm));
    VERIFY(c, data);
}

/* A block for each peer, as long as that peer's own in gather, scatter and allgather. */
static inline Items blocks_of_peers(const Case *c, int shape) {
    int items[MOST_BLOCKS];
    for (int peer = 0; peer < c->peers; peer++) items[peer] = items_between(c, c->first_peer_id + peer, 0);
    return new_items(shape, c->peers, items, c->varying && c->seed % 3);
}

static inline void check_gather(const Case *c) {
    Items mine = new_block(c->send_shape, items_between(c, c->id, 0)), all = blocks_of_peers(c, c->recv_shape);
    fill(&mine, 0, c->id);
    for (int peer = 0; c->is_root && peer < c->peers; peer++) expect(&all, peer, c->first_peer_id + peer);
    if (c->is_root && c->in_place) fill(&all, c->rank, c->id);
    void *send = c->is_root && c->in_place ? MPI_IN_PLACE : c->is_leaf ? mine.ints : NULL;
    void *recv = c->is_root ? all.ints : NULL;
    MPI_Datatype recv_type = c->is_root ? all.type : MPI_DATATYPE_NULL;
    if (c->varying)
        OK(CALL_EITHER(MPI_Gatherv, MPI_Igatherv,
                       (send, mine.counts[0], mine.type, recv, c->is_root ? all.counts : NULL,
                        c->is_root ? all.displs : NULL, recv_type, c->root, c->comm),
                       (send, mine.counts[0], mine.type, recv, all.large_counts, all.large_displs, recv_type, c->root,
                        c->comm)));
    else
        OK(CALL(MPI_Gather, MPI_Igather, send, mine.counts[0], mine.type, recv, c->is_root ? all.counts[0] : -1,
                recv_type, c->root, c->comm));
    VERIFY(c, mine);
    VERIFY(c, all);
}

static inline void check_scatter(const Case *c) {
    Items all = blocks_of_peers(c, c->send_shape), mine = new_block(c->recv_shape, items_between(c, c->id, 0));
    for (int peer = 0; peer < c->peers; peer++) fill(&all, peer, c->first_peer_id + peer);
    void *send = c->is_root ? all.ints : NULL;
    void *recv = c->is_root && c->in_place ? MPI_IN_PLACE : c->is_leaf ? mine.ints : NULL;
    MPI_Datatype send_type = c->is_root ? all.type : MPI_DATATYPE_NULL;
    if (recv == mine.ints) expect(&mine, 0, c->id);
    if (c->varying)
        OK(CALL_EITHER(MPI_Scatterv, MPI_Iscatterv,
                       (send, c->is_root ? all.counts : NULL, c->is_root ? all.displs : NULL, send_type, recv,
                        mine.counts[0], mine.type, c->root, c->comm),
                       (send, all.large_counts, all.large_displs, send_type, recv, mine.counts[0], mine.type, c->root,
                        c->comm)));
    else
        OK(CALL(MPI_Scatter, MPI_Iscatter, send, c->is_root ? all.counts[0] : -1, send_type, recv, mine.counts[0],
                mine.type, c->root, c->comm));
    VERIFY(c, all);
    VERIFY(c, mine);
}

static inline void check_allgather(const Case *c) {
    Items mine = new_block(c->send_shape, items_between(c, c->id, 0)), all = blocks_of_peers(c, c->recv_shape);
    fill(&mine, 0, c->id);
    for (int peer = 0; peer < c->peers; peer++) expect(&all, peer, c->first_peer_id + peer);
    if (c->in_place) fill(&all, c->rank, c->id);
    void *send = c->in_place ? MPI_IN_PLACE : mine.ints;
    MPI_Datatype send_type = c->in_place ? MPI_DATATYPE_NULL : mine.type;
    if (c->varying)
        OK(CALL_EITHER(
            MPI_Allgatherv, MPI_Iallgatherv,
            (send, mine.counts[0], send_type, all.ints, all.counts, all.displs, all.type, c->comm),
            (send, mine.counts[0], send_type, all.ints, all.large_counts, all.large_displs, all.type, c->comm)));
    else
        OK(CALL(MPI_Allgather, MPI_Iallgather, send, mine.counts[0], send_type, all.ints, all.counts[0], all.type,
                c->comm));
    VERIFY(c, mine);
    VERIFY(c, all);
}

static inline void check_alltoall(const Case *c, int with_types) {
    int sent[MOST_BLOCKS], received[MOST_BLOCKS];
    for (int peer = 0; peer < c->peers; peer++) {
        int other = c->first_peer_id + peer;
        sent[peer] = c->in_place ? items_between(c, c->id + other, 0) : items_between(c, c->id, other);
        received[peer] = c->in_place ? sent[peer] : items_between(c, other, c->id);
    }
    Items s = new_items(c->send_shape, c->peers, sent, c->varying && c->seed % 3 == 1);
    Items r = new_items(c->recv_shape, c->peers, received, c->varying && c->seed % 3);
    for (int peer = 0; peer < c->peers; peer++) {
        fill(c->in_place ? &r : &s, peer, key(c->id, c->first_peer_id + peer));
        expect(&r, peer, key(c->first_peer_id + peer, c->id));
    }
    void *send = c->in_place ? MPI_IN_PLACE : s.ints;
    if (with_types)
        OK(CALL_EITHER(MPI_Alltoallw, MPI_Ialltoallw,
                       (send, s.counts, s.offsets, s.types, r.ints, r.counts, r.offsets, r.types, c->comm),
                       (send, s.large_counts, s.large_offsets, s.types, r.ints, r.large_counts, r.large_offsets,
                        r.types, c->comm)));
    else if (c->varying)
        OK(CALL_EITHER(
            MPI_Alltoallv, MPI_Ialltoallv, (send, s.counts, s.displs, s.type, r.ints, r.counts, r.displs, r.type, c->comm),
            (send, s.large_counts, s.large_displs, s.type, r.ints, r.large_counts, r.large_displs, r.type, c->comm)));
    else
        OK(CALL(MPI_Alltoall, MPI_Ialltoall, send, s.counts[0], s.type, r.ints, r.counts[0], r.type, c->comm));
    VERIFY(c, s);
    VERIFY(c, r);
}

/* An item (a, b) is the map x -> ax + b. Composing maps is associative and does not commute. */
static inline void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
    int step = *type == shape_types[SPACED] ? 2 : 1;
    unsigned *left = in, *right = inout;
    for (int i = 0; i < *count; i++, left += 2 * step, right += 2 * step) {
        right[step] += right[0] * left[step];
        right[0] *= left[0];
    }
}

static inline Shape term_shape(const Case *c) { return c->seed % SHAPES; }

static inline MPI_Op operation(const Case *c) { return term_shape(c) == INTS ? MPI_SUM : composition; }

/* Expects the reduction over the first `ranks` peers, from item `skip` of their vectors on. */
static inline void expect_reduction(const Case *c, Items *out, int items, int ranks, int skip) {
    for (int item = 0; item < items; item++) {
        unsigned a = term_shape(c) != INTS, b = 0;
        for (int id = c->first_peer_id; id < c->first_peer_id + ranks; id++) {
            unsigned next_a = datum(id, 2 * (skip + item)), next_b = datum(id, 2 * (skip + item) + 1);
            if (term_shape(c) == INTS) a += next_a, b += next_b;
            else a *= next_a, b = next_a * b + next_b;
        }
        out->expected[place(out, 0, 2 * item)] = a;
        out->expected[place(out, 0, 2 * item + 1)] = b;
    }
}

typedef enum { REDUCE, ALLREDUCE, SCAN, EXSCAN } Reduction;

static inline void check_reduction(const Case *c, Reduction kind) {
    Items mine = new_block(term_shape(c), c->items), out = new_block(term_shape(c), c->items);
    int in_place = c->in_place && (kind != REDUCE || c->is_root), count = out.counts[0];
    int ranks[] = {c->is_root ? c->peers : 0, c->peers, c->rank + 1, c->rank};
    fill(in_place ? &out : &mine, 0, c->id);
    if (ranks[kind]) expect_reduction(c, &out, c->items, ranks[kind], 0);
    void *send = in_place ? MPI_IN_PLACE : mine.ints;
    MPI_Op op = operation(c);
    if (kind == REDUCE)
        OK(CALL(MPI_Reduce, MPI_Ireduce, c->is_leaf ? send : NULL, c->is_root ? out.ints : NULL, count, out.type, op,
                c->root, c->comm));
    if (kind == ALLREDUCE) OK(CALL(MPI_Allreduce, MPI_Iallreduce, send, out.ints, count, out.type, op, c->comm));
    if (kind == SCAN) OK(CALL(MPI_Scan, MPI_Iscan, send, out.ints, count, out.type, op, c->comm));
    if (kind == EXSCAN) OK(CALL(MPI_Exscan, MPI_Iexscan, send, out.ints, count, out.type, op, c->comm));
    VERIFY(c, mine);
    VERIFY(c, out);
}

static inline void check_reduce_scatter(const Case *c) {
    /* Both groups of an intercommunicator must cut up vectors of one length. */
    int items[MOST_BLOCKS], total = 0, skip = 0;
    for (int rank = 0; rank < c->size; rank++)
        items[rank] = c->is_inter ? c->items / 4 * c->peers : items_between(c, rank, 0);
    if (c->is_inter && c->varying && c->size > 1) items[1] += items[0], items[0] = 0;
    for (int rank = 0; rank < c->size; rank++) total += items[rank], skip += rank < c->rank ? items[rank] : 0;

    Items cuts = new_items(term_shape(c), c->size, items, 0), mine = new_block(term_shape(c), total);
    Items out = new_block(term_shape(c), c->in_place ? total : items[c->rank]);
    fill(c->in_place ? &out : &mine, 0, c->id);
    expect_reduction(c, &out, items[c->rank], c->peers, skip);
    void *send = c->in_place ? MPI_IN_PLACE : mine.ints;
    if (c->varying)
        OK(CALL_EITHER(MPI_Reduce_scatter, MPI_Ireduce_scatter,
                       (send, out.ints, cuts.counts, out.type, operation(c), c->comm),
                       (send, out.ints, cuts.large_counts, out.type, operation(c), c->comm)));
    else
        OK(CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, send, out.ints, cuts.counts[0], out.type,
                operation(c), c->comm));
    VERIFY(c, cuts);
    VERIFY(c, mine);
    VERIFY(c, out);
}

/* `group` is 0, or 1 in the second group of an intercommunicator. 24 seeds in a row give each form each variant. */
static inline void check_all(MPI_Comm comm, int group, int seed, int items) {
    Case c = {.comm = comm, .seed = seed, .items = items, .rank = rank_in(comm), .size = size_of(comm)};
    OK(MPI_Comm_test_inter(comm, &c.is_inter));
    c.peers = c.size;
    if (c.is_inter) OK(MPI_Comm_remote_size(comm, &c.peers));
    c.first_id = group * SECOND_GROUP;
    c.first_peer_id = (group ^ c.is_inter) * SECOND_GROUP;
    c.id = c.first_id + c.rank;
    c.varying = seed % 2;
    c.in_place = seed / 2 % 2 && !c.is_inter;
    form = seed / 4 % FORMS;
    c.send_shape = datum(seed, c.id) / 8;
    c.recv_shape = datum(seed, c.id) / 512;

    int roots_group = c.is_inter ? seed / 2 % 2 : 0, draw = datum(seed, 0) / 16;
    c.root = draw % (group == roots_group ? c.size : c.peers);
    c.is_root = group == roots_group && c.root == c.rank;
    c.is_leaf = !c.is_inter || group != roots_group;
    if (!c.is_leaf) c.root = c.is_root ? MPI_ROOT : MPI_PROC_NULL;

    check_bcast(&c);
    check_gather(&c);
    check_scatter(&c);
    check_allgather(&c);
    check_alltoall(&c, 0);
    if (c.varying) check_alltoall(&c, 1);
    check_reduce_scatter(&c);
    for (Reduction kind = REDUCE; kind <= (c.is_inter ? ALLREDUCE : EXSCAN); kind++) check_reduction(&c, kind);
    OK(form % 2 ? waited(MPI_Ibarrier(comm, &form_request)) : MPI_Barrier(comm));
}

/* Runs `count` seeds from `first` on. Most vectors are short; every eighth has `most` items. */
static inline void check_seeds(MPI_Comm comm, int group, int first, int count, int most) {
    const int items[] = {1, 5, 0, 37, 2, 300, 16};
    for (int seed = first; seed < first + count; seed++)
        check_all(comm, group, seed, (seed + seed / 8) % 8 == 7 ? most : items[seed % LENGTH(items)]);
}

/* The same between the first `cut` ranks of a communicator and the rest. */
static inline void check_seeds_between(MPI_Comm comm, int cut, int first, int count, int most) {
    MPI_Comm half, inter;
    int group = rank_in(comm) >= cut;
    OK(MPI_Comm_split(comm, group, 0, &half));
    OK(MPI_Intercomm_create(half, 0, comm, group ? 0 : cut, 0, &inter));
    check_seeds(inter, group, first, count, most);
    OK(MPI_Comm_free(&inter));
    OK(MPI_Comm_free(&half));
}

static inline void begin_checks(int *argc, char ***argv) {
    OK(MPI_Init(argc, argv));
    make_shapes();
    OK(MPI_Op_create(compose, 0, &composition));
}

static inline int end_checks(void) {
    OK(MPI_Op_free(&composition));
    free_shapes();
    return MPI_Finalize();
}

#endif

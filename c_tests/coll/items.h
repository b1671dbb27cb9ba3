/* Buffers of items of two ints, which ranks describe with different datatypes of one signature. */
#ifndef ITEMS_H
#define ITEMS_H

#include "check.h"

enum { MOST_BLOCKS = 64, HOLE = -1 };

typedef enum { INTS, PAIRS, SPACED, SHAPES } Shape;

static MPI_Datatype shape_types[SHAPES];

/* A buffer, what it must hold in the end, holes included, and its blocks as each kind of call wants them. */
typedef struct {
    Shape shape;
    MPI_Datatype type;
    int *ints, *expected, length;
    int items[MOST_BLOCKS], first[MOST_BLOCKS];
    int counts[MOST_BLOCKS], displs[MOST_BLOCKS], offsets[MOST_BLOCKS];
    MPI_Count large_counts[MOST_BLOCKS];
    MPI_Aint large_displs[MOST_BLOCKS], large_offsets[MOST_BLOCKS];
    MPI_Datatype types[MOST_BLOCKS];
} Items;

static inline void make_shapes(void) {
    MPI_Datatype two_apart;
    shape_types[INTS] = MPI_INT;
    OK(MPI_Type_contiguous(2, MPI_INT, &shape_types[PAIRS]));
    OK(MPI_Type_vector(2, 1, 2, MPI_INT, &two_apart));
    OK(MPI_Type_create_resized(two_apart, 0, 4 * sizeof(int), &shape_types[SPACED]));
    OK(MPI_Type_free(&two_apart));
    for (Shape shape = PAIRS; shape < SHAPES; shape++) OK(MPI_Type_commit(&shape_types[shape]));
}

static inline void free_shapes(void) {
    for (Shape shape = PAIRS; shape < SHAPES; shape++) OK(MPI_Type_free(&shape_types[shape]));
}

static inline int step_of(Shape shape) { return shape == SPACED ? 2 : 1; }

/* Blocks lie end to end, or if `scattered` in reverse order and with gaps. */
static inline Items new_items(int shape, int blocks, const int *items, int scattered) {
    Items b = {.shape = shape % SHAPES, .type = shape_types[shape % SHAPES]};
    int next = 0, per_item = b.shape == INTS ? 2 : 1;
    for (int n = 0; n < blocks; n++) {
        int i = scattered ? blocks - 1 - n : n;
        b.items[i] = items[i];
        b.first[i] = next;
        b.large_counts[i] = b.counts[i] = items[i] * per_item;
        b.large_displs[i] = b.displs[i] = next * per_item;
        b.large_offsets[i] = b.offsets[i] = next * 2 * step_of(b.shape) * sizeof(int);
        b.types[i] = b.type;
        next += items[i] + scattered;
    }
    b.length = (next + 1) * 2 * step_of(b.shape);
    b.ints = memset(malloc(2 * b.length * sizeof(int)), HOLE, 2 * b.length * sizeof(int));
    b.expected = b.ints + b.length;
    return b;
}

static inline Items new_block(int shape, int items) { return new_items(shape, 1, &items, 0); }

/* Where the nth int of a block is. */
static inline int place(const Items *b, int block, int n) { return (2 * b->first[block] + n) * step_of(b->shape); }

/* The nth int of the data that goes by this key. */
static inline int datum(int key, int n) { return ((unsigned)key * 2654435761u + (unsigned)n * 40503u) >> 1 | 1; }

static inline void expect(Items *b, int block, int key) {
    for (int n = 0; n < 2 * b->items[block]; n++) b->expected[place(b, block, n)] = datum(key, n);
}

/* Fills a block, which is to stay so unless something else is expected of it later. */
static inline void fill(Items *b, int block, int key) {
    for (int n = 0; n < 2 * b->items[block]; n++) b->ints[place(b, block, n)] = datum(key, n);
    expect(b, block, key);
}

/* The index of the first int that is not as expected, or -1. Frees the buffer. */
static inline int first_wrong(Items *b) {
    int i = 0;
    while (i < b->length && b->ints[i] == b->expected[i]) i++;
    free(b->ints);
    return i < b->length ? i : -1;
}

#endif

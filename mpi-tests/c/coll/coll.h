// What the tests of collectives share: every form of a call, and buffers whose layout differs between ranks.
#ifndef COLL_H
#define COLL_H

#include "check.h"

enum { MAX_RANKS = 16, UNTOUCHED = -7 };

static enum { BLOCKING, NONBLOCKING, PERSISTENT } form;
// Whether calls end in _c.
static int wide;

static inline void complete(MPI_Request *request) {
    if (form == PERSISTENT) MPI_Start(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT) MPI_Request_free(request);
    EXPECT_TRUE(*request == MPI_REQUEST_NULL);
}

#define IN_FORM(blocking, nonblocking, persistent, ...)                                                                \
    do {                                                                                                               \
        MPI_Request request_;                                                                                          \
        if (form == BLOCKING) blocking(__VA_ARGS__);                                                                   \
        if (form == NONBLOCKING) nonblocking(__VA_ARGS__, &request_);                                                  \
        if (form == PERSISTENT) persistent(__VA_ARGS__, MPI_INFO_NULL, &request_);                                     \
        if (form != BLOCKING) complete(&request_);                                                                     \
    } while (0)

// Runs a collective to its end, as `form` and `wide` say.
#define RUN(blocking, nonblocking, ...)                                                                                \
    do {                                                                                                               \
        if (wide) IN_FORM(blocking##_c, nonblocking##_c, blocking##_init_c, __VA_ARGS__);                              \
        else IN_FORM(blocking, nonblocking, blocking##_init, __VA_ARGS__);                                             \
    } while (0)

// The communicator under test, this process's place in it, and how many ranks it addresses.
static MPI_Comm comm;
static int me, members, peers, is_inter;
// Which group of an intercommunicator this process is in, and which it addresses.
static int side, far_side;

static inline void use(MPI_Comm chosen) {
    comm = chosen;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    MPI_Comm_test_inter(comm, &is_inter);
    peers = members;
    if (is_inter) MPI_Comm_remote_size(comm, &peers);
    else side = far_side = 0;
    EXPECT_TRUE(members <= MAX_RANKS && peers <= MAX_RANKS);
}

// Joins the ranks below `first_size` with the others.
static inline void use_two_groups(int first_size) {
    MPI_Comm half, both;
    side = rank >= first_size, far_side = !side;
    MPI_Comm_split(WORLD, side, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, side ? 0 : first_size, 5, &both);
    MPI_Comm_free(&half);
    use(both);
}

// Changes from one case to the next, alike on all ranks. It picks roots, layouts and values.
static int turn;

// Calls `test` in every form with each size. A communicator's first blocking calls may take another path
// than its later ones, so the blocking form comes first and last.
static inline void in_every_form(void (*test)(int), const int *sizes, int count) {
    for (int pass = 0; pass < 4; pass++)
        for (int i = 0; i < count; i++) {
            form = pass % 3, wide = HAS_LARGE_COUNTS && (i + pass) % 2, turn++;
            test(sizes[i]);
        }
}

// The argument for this turn's root, and whether this process is that root or exchanges data with it.
typedef struct {
    int argument, rank, is_me, serves_me;
} Root;

static inline Root pick_root(void) {
    if (!is_inter) return (Root){turn % members, turn % members, turn % members == me, 1};
    if (side != turn / 3 % 2) return (Root){turn % peers, turn % peers, 0, 1};
    int is_me = turn % members == me;
    return (Root){is_me ? MPI_ROOT : MPI_PROC_NULL, turn % members, is_me, 0};
}

// Blocks of pairs of ints, with an untouched pair before and after each unless they are regular.
typedef struct {
    int *memory, *base, ints, stride, items_per_pair, blocks;
    MPI_Datatype type, types[MAX_RANKS];
    int pairs[MAX_RANKS], first[MAX_RANKS];
    int counts[MAX_RANKS], places[MAX_RANKS], offsets[MAX_RANKS];
    MPI_Count wide_counts[MAX_RANKS];
    MPI_Aint wide_places[MAX_RANKS], wide_offsets[MAX_RANKS];
} Data;

#define COUNTS(data) (wide ? (void *)(data).wide_counts : (void *)(data).counts)
#define PLACES(data) (wide ? (void *)(data).wide_places : (void *)(data).places)
#define OFFSETS(data) (wide ? (void *)(data).wide_offsets : (void *)(data).offsets)
#define PLAIN(data) (data).base, (data).counts[0], (data).type
#define VARYING(data) (data).base, COUNTS(data), PLACES(data), (data).type
#define MIXED(data) (data).base, COUNTS(data), OFFSETS(data), (data).types

// An item is one int or a pair, with or without a gap after each int.
static inline void choose_layout(Data *data, int layout) {
    MPI_Datatype one;
    data->stride = 1 + layout % 2, data->items_per_pair = 2 - layout / 2 % 2;
    MPI_Type_create_resized(MPI_INT, 0, data->stride * (MPI_Aint)sizeof(int), &one);
    MPI_Type_contiguous(2 / data->items_per_pair, one, &data->type);
    MPI_Type_commit(&data->type);
    MPI_Type_free(&one);
}

// Irregular blocks lie in reverse order.
static inline Data make_blocks(int blocks, const int *pairs, int is_regular, int layout) {
    Data data = {.blocks = blocks};
    choose_layout(&data, layout);
    int next = 0;
    for (int i = 0; i < blocks; i++) {
        int block = is_regular ? i : blocks - 1 - i;
        data.types[block] = data.type, data.pairs[block] = pairs[block], data.first[block] = 2 * next;
        data.wide_counts[block] = data.counts[block] = pairs[block] * data.items_per_pair;
        data.wide_places[block] = data.places[block] = next * data.items_per_pair;
        data.wide_offsets[block] = data.offsets[block] = 2 * next * data.stride * (int)sizeof(int);
        next += pairs[block] + !is_regular;
    }
    data.ints = 2 * next * data.stride + 2;
    data.memory = malloc(data.ints * sizeof(int)), data.base = data.memory + 1;
    for (int i = 0; i < data.ints; i++) data.memory[i] = UNTOUCHED;
    return data;
}

static inline Data make_regular(int blocks, int pairs, int layout) {
    int each[MAX_RANKS];
    for (int i = 0; i < blocks; i++) each[i] = pairs;
    return make_blocks(blocks, each, 1, layout);
}

static inline int *at(Data *data, int block, int index) {
    return &data->base[(data->first[block] + index) * data->stride];
}

// The int at `index` of what a rank of a side sends under `key`. It is never UNTOUCHED.
static inline int value(int of_side, int from, int key, int index) {
    unsigned seed = (unsigned)(((turn * 2 + of_side) * MAX_RANKS + from) * MAX_RANKS + key);
    return (int)((seed * 0x85ebca6bu + (unsigned)index) * 0x9e3779b1u >> 8);
}

static inline void write_block(Data *data, int block, int key) {
    for (int i = 0; i < 2 * data->pairs[block]; i++) *at(data, block, i) = value(side, me, key, i);
}

// Checks a block and wipes it, for `release`.
#define TAKE_BLOCK(data, block, of_side, from, key)                                                                    \
    for (int i_ = 0; i_ < 2 * (data).pairs[block]; *at(&(data), block, i_++) = UNTOUCHED)                              \
    EXPECT(*at(&(data), block, i_), value(of_side, from, key, i_))

// Frees the data, of which nothing may be left but what was never touched.
#define RELEASE(data) release(&(data), __LINE__)

static inline void release(Data *data, int line) {
    for (int i = 0; i < data->ints; i++) expect(data->memory[i], UNTOUCHED, "an int outside the blocks", line);
    MPI_Type_free(&data->type);
    free(data->memory);
}

// A length up to `most`, sometimes none, that depends on this turn and `key` alone.
static inline int varied(int most, int key) {
    const int lengths[] = {most, 0, most / 2, most, most > 0};
    return lengths[(key + turn) % LENGTH(lengths)];
}

#endif

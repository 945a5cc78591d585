// Random datatypes, each with a plain list of where its items lie.
#include "io.h"

struct shape {
    MPI_Datatype type;
    // The byte at which each item starts, in the order of the type map.
    long *places;
    long count, extent;
};

static uint64_t random_state;

// A number from `low` to `high`, both included.
static inline long between(long low, long high) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return low + (long)(random_state >> 33) % (high - low + 1);
}

static inline int one_in(int chances) { return between(1, chances) == 1; }

static inline void free_shape(struct shape *shape) {
    MPI_Type_free(&shape->type);
    free(shape->places);
}

// Where item `index` lies when copies of the shape follow each other.
static inline long place_of(const struct shape *shape, long index) {
    return index / shape->count * shape->extent + shape->places[index % shape->count];
}

// Adds to the list `copies` of `inner` in a row, from byte `start` on.
static inline void add_copies(struct shape *shape, const struct shape *inner, long start, long copies) {
    long added = copies * inner->count;
    shape->places = realloc(shape->places, (shape->count + added + 1) * sizeof(long));
    for (long i = 0; i < added; i++) shape->places[shape->count++] = start + place_of(inner, i);
}

// Commits a shape that was made from `inner`, and frees that.
static inline struct shape finished(struct shape shape, struct shape inner) {
    MPI_Aint lower, extent;
    MPI_Type_commit(&shape.type);
    MPI_Type_get_extent(shape.type, &lower, &extent);
    shape.extent = extent;
    free_shape(&inner);
    return shape;
}

static inline struct shape single(MPI_Datatype item) {
    int bytes;
    struct shape shape = {.places = calloc(1, sizeof(long)), .count = 1};
    MPI_Type_dup(item, &shape.type);
    MPI_Type_size(item, &bytes);
    shape.extent = bytes;
    return shape;
}

static inline struct shape row(struct shape inner, int copies) {
    struct shape shape = {0};
    MPI_Type_contiguous(copies, inner.type, &shape.type);
    add_copies(&shape, &inner, 0, copies);
    return finished(shape, inner);
}

static inline struct shape resized(struct shape inner, long extent) {
    struct shape shape = {0};
    MPI_Type_create_resized(inner.type, 0, extent, &shape.type);
    add_copies(&shape, &inner, 0, 1);
    return finished(shape, inner);
}

static inline struct shape vector(struct shape inner) {
    struct shape shape = {0};
    int count = between(1, 6), block = between(1, 3), stride = block + between(0, 3);
    if (one_in(2)) MPI_Type_vector(count, block, stride, inner.type, &shape.type);
    else MPI_Type_create_hvector(count, block, stride * inner.extent, inner.type, &shape.type);
    for (int i = 0; i < count; i++) add_copies(&shape, &inner, i * stride * inner.extent, block);
    return finished(shape, inner);
}

// Some blocks are empty. They come in falling order if `is_backwards`, which only memory allows.
static inline struct shape indexed(struct shape inner, int is_backwards) {
    struct shape shape = {0};
    int count = between(1, 5), blocks[5], starts[5];
    for (int i = 0, next = 0; i < count; i++) {
        int slot = is_backwards ? count - 1 - i : i;
        starts[slot] = next + between(0, 2);
        blocks[slot] = between(i == 0, 3);
        next = starts[slot] + blocks[slot];
    }
    MPI_Type_indexed(count, blocks, starts, inner.type, &shape.type);
    for (int i = 0; i < count; i++) add_copies(&shape, &inner, starts[i] * inner.extent, blocks[i]);
    return finished(shape, inner);
}

static inline struct shape subarray(struct shape inner) {
    struct shape shape = {0};
    int sizes[2], parts[2], starts[2], slow = one_in(2), fast = !slow;
    for (int i = 0; i < 2; i++) {
        sizes[i] = between(1, 5);
        parts[i] = between(1, sizes[i]);
        starts[i] = between(0, sizes[i] - parts[i]);
    }
    MPI_Type_create_subarray(2, sizes, parts, starts, slow ? MPI_ORDER_FORTRAN : MPI_ORDER_C, inner.type, &shape.type);
    for (int line = starts[slow]; line < starts[slow] + parts[slow]; line++)
        add_copies(&shape, &inner, (line * sizes[fast] + starts[fast]) * inner.extent, parts[fast]);
    return finished(shape, inner);
}

// The share of process `owner` among `processes`, which may be empty unless the owner is 0.
static inline struct shape darray(struct shape inner, int owner, int processes) {
    struct shape shape = {0};
    int grid[2], sizes[2], ways[2], arguments[2], blocks[2];
    do grid[0] = between(1, processes);
    while (processes % grid[0]);
    grid[1] = processes / grid[0];
    for (int i = 0; i < 2; i++) {
        int is_cyclic = one_in(2);
        sizes[i] = between(1, 7);
        blocks[i] = is_cyclic ? between(1, 3) : (sizes[i] + grid[i] - 1) / grid[i];
        ways[i] = is_cyclic ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK;
        arguments[i] = is_cyclic ? blocks[i] : MPI_DISTRIBUTE_DFLT_DARG;
    }
    MPI_Type_create_darray(processes, owner, 2, sizes, ways, arguments, grid, MPI_ORDER_C, inner.type, &shape.type);
    for (int y = 0; y < sizes[0]; y++)
        for (int x = 0; x < sizes[1]; x++)
            if (y / blocks[0] % grid[0] * grid[1] + x / blocks[1] % grid[1] == owner)
                add_copies(&shape, &inner, (y * sizes[1] + x) * inner.extent, 1);
    return finished(shape, inner);
}

// The byte after the last that a shape of items of `unit` bytes touches.
static inline long reach_of(const struct shape *shape, int unit) {
    long reach = 0;
    for (long i = 0; i < shape->count; i++)
        if (shape->places[i] + unit > reach) reach = shape->places[i] + unit;
    return reach;
}

// It is resized, since its members' bounds need not enclose its items.
static inline struct shape structure(struct shape first, struct shape second, int unit) {
    struct shape shape = {0};
    MPI_Aint starts[2] = {unit * between(0, 2)};
    starts[1] = starts[0] + reach_of(&first, unit) + unit * between(0, 2);
    MPI_Type_create_struct(2, (int[]){1, 1}, starts, (MPI_Datatype[]){first.type, second.type}, &shape.type);
    add_copies(&shape, &first, starts[0], 1);
    add_copies(&shape, &second, starts[1], 1);
    free_shape(&second);
    return resized(finished(shape, first), reach_of(&shape, unit));
}

// Its items never overlap, even among copies. Their places rise unless it is `for_memory`.
static inline struct shape random_shape(MPI_Datatype item, int depth, int for_memory) {
    int unit;
    MPI_Type_size(item, &unit);
    if (depth == 0) return one_in(2) ? single(item) : row(single(item), between(1, one_in(6) ? 70000 / unit : 40));
    struct shape inner = random_shape(item, depth - 1, for_memory);
    if (inner.extent > 80000) return inner;
    switch (between(0, inner.extent > 8000 ? 3 : 5)) {
    case 0: return vector(inner);
    case 1: return indexed(inner, for_memory && one_in(2));
    case 2: return resized(inner, reach_of(&inner, unit) + unit * between(0, one_in(4) ? 5000 : 8));
    case 3: return structure(inner, random_shape(item, depth - 1, for_memory), unit);
    case 4: return subarray(inner);
    default: return darray(inner, 0, between(1, 4));
    }
}

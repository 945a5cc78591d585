// What the datatype tests share: expectations on a type's bounds and on the elements that it selects.
#ifndef TYPES_H
#define TYPES_H
#include "check.h"

// Ends the job unless a type has this size, lower bound, extent, true lower bound and true extent.
#define EXPECT_SHAPE(type, ...) expect_shape(type, (MPI_Aint[]){__VA_ARGS__}, __LINE__)
// Ends the job unless `count` items of a type of ints are the ints at these indices, in this order.
#define EXPECT_SELECTS(type, count, ...) \
    expect_selects(type, count, (int[]){__VA_ARGS__}, LENGTH(((int[]){__VA_ARGS__})), __LINE__)

static inline void expect_shape(MPI_Datatype type, const MPI_Aint want[5], int line) {
    int bytes;
    MPI_Aint lower, extent;
    MPI_Type_size(type, &bytes);
    expect(bytes, want[0], "the size", line);
    MPI_Type_get_extent(type, &lower, &extent);
    expect(lower, want[1], "the lower bound", line);
    expect(extent, want[2], "the extent", line);
    MPI_Type_get_true_extent(type, &lower, &extent);
    expect(lower, want[3], "the true lower bound", line);
    expect(extent, want[4], "the true extent", line);
}

// Indices may lie this far to either side of the origin.
enum { REACH = 512 };

// Packs, sends and receives, since each has a path of its own. The indices must be distinct.
static inline void expect_selects(MPI_Datatype type, int count, const int *indices, int n, int line) {
    int memory[2 * REACH], *origin = memory + REACH, flat[2][2 * REACH], position = 0, written = 0;
    MPI_Type_commit(&type);
    for (int i = -REACH; i < REACH; i++) origin[i] = i;
    MPI_Pack(origin, count, type, flat[0], sizeof flat[0], &position, WORLD);
    expect(position, n * sizeof(int), "the packed length", line);
    MPI_Sendrecv(origin, count, type, rank, 0, flat[1], n, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < n; i++) {
        expect(flat[0][i], indices[i], "a packed element", line);
        expect(flat[1][i], indices[i], "a sent element", line);
    }
    for (int i = -REACH; i < REACH; i++) origin[i] = REACH;
    MPI_Sendrecv(indices, n, MPI_INT, rank, 0, origin, count, type, rank, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = -REACH; i < REACH; i++) {
        written += origin[i] != REACH;
        if (origin[i] != REACH) expect(origin[i], i, "a received element", line);
    }
    expect(written, n, "the number of elements written", line);
}

static inline MPI_Datatype contiguous(int count, MPI_Datatype old) {
    MPI_Datatype type;
    MPI_Type_contiguous(count, old, &type);
    return type;
}

static inline MPI_Datatype vector(int count, int length, int stride, MPI_Datatype old) {
    MPI_Datatype type;
    MPI_Type_vector(count, length, stride, old, &type);
    return type;
}

static inline MPI_Datatype resized(MPI_Datatype old, MPI_Aint lower, MPI_Aint extent) {
    MPI_Datatype type;
    MPI_Type_create_resized(old, lower, extent, &type);
    return type;
}

// A struct of one `first` and one `second`.
static inline MPI_Datatype pair(MPI_Datatype first, MPI_Aint first_at, MPI_Datatype second, MPI_Aint second_at) {
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){first_at, second_at}, (MPI_Datatype[]){first, second}, &type);
    return type;
}

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

#endif

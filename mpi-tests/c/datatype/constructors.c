// ranks: 1
// Every constructor, in both its forms, selects the elements that the standard says, in that order.
#include "types.h"

static void regular(void) {
    MPI_Datatype type;
    EXPECT_SELECTS(contiguous(3, MPI_INT), 2, 0, 1, 2, 3, 4, 5);
    MPI_Type_contiguous_c(2, vector(2, 1, 2, MPI_INT), &type);
    EXPECT_SELECTS(type, 1, 0, 2, 3, 5);
    EXPECT_SELECTS(vector(2, 2, 3, MPI_INT), 2, 0, 1, 3, 4, 5, 6, 8, 9);
    MPI_Type_vector_c(3, 2, -4, MPI_INT, &type);
    EXPECT_SELECTS(type, 2, 0, 1, -4, -3, -8, -7, 10, 11, 6, 7, 2, 3);
    EXPECT_SELECTS(vector(4, 1, -1, MPI_INT), 1, 0, -1, -2, -3);
    MPI_Type_create_hvector(2, 1, 12, MPI_INT, &type);
    EXPECT_SELECTS(type, 2, 0, 3, 4, 7);
    MPI_Type_create_hvector_c(3, 1, 4, vector(2, 1, 3, MPI_INT), &type);
    EXPECT_SELECTS(type, 1, 0, 3, 1, 4, 2, 5);
}

static void listed(void) {
    MPI_Datatype type;
    MPI_Type_indexed(3, (int[]){2, 0, 1}, (int[]){5, -90, 1}, MPI_INT, &type);
    EXPECT_SELECTS(type, 2, 5, 6, 1, 11, 12, 7);
#if HAS_LARGE_COUNTS
    MPI_Type_indexed_c(2, (MPI_Count[]){2, 2}, (MPI_Count[]){2, 0}, MPI_INT, &type);
    EXPECT_SELECTS(type, 2, 2, 3, 0, 1, 6, 7, 4, 5);
#endif
    MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){-8, 4}, MPI_INT, &type);
    EXPECT_SELECTS(type, 2, -2, 1, 2, 3, 6, 7);
#if HAS_LARGE_COUNTS
    MPI_Type_create_hindexed_c(1, (MPI_Count[]){2}, (MPI_Count[]){40}, MPI_INT, &type);
    EXPECT_SELECTS(type, 2, 10, 11, 12, 13);
#endif
    MPI_Type_create_indexed_block(3, 1, (int[]){2, 1, 0}, MPI_INT, &type);
    EXPECT_SELECTS(type, 1, 2, 1, 0);
#if HAS_LARGE_COUNTS
    MPI_Type_create_indexed_block_c(2, 2, (MPI_Count[]){3, 0}, resized(MPI_INT, 0, 8), &type);
    EXPECT_SELECTS(type, 1, 6, 8, 0, 2);
#endif
    MPI_Type_create_hindexed_block(2, 2, (MPI_Aint[]){4, 12}, MPI_INT, &type);
    EXPECT_SELECTS(type, 2, 1, 2, 3, 4, 5, 6, 7, 8);
    MPI_Type_create_hindexed_block_c(2, 1, (MPI_Count[]){16, -4}, MPI_INT, &type);
    EXPECT_SELECTS(type, 1, 4, -1);
}

static void structs(void) {
    MPI_Datatype type, column = vector(2, 1, 4, MPI_INT), empty = contiguous(0, MPI_INT);
    EXPECT_SELECTS(pair(pair(column, 4, MPI_INT, 0), 0, column, 12), 1, 1, 5, 0, 3, 7);
#if HAS_LARGE_COUNTS
    MPI_Type_create_struct_c(4, (MPI_Count[]){1, 0, 3, 2}, (MPI_Count[]){8, 0, 12, 16},
                             (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, empty, column}, &type);
    EXPECT_SELECTS(type, 1, 2, 4, 8, 9, 13);
#endif
}

static void resized_and_duplicated(void) {
    MPI_Datatype type, copy;
    EXPECT_SELECTS(resized(MPI_INT, -4, 12), 3, 0, 3, 6);
    EXPECT_SELECTS(resized(contiguous(2, MPI_INT), 0, -8), 3, 0, 1, -2, -1, -4, -3);
    EXPECT_SELECTS(contiguous(3, resized(MPI_INT, 0, -4)), 1, 0, -1, -2);
    MPI_Type_create_resized_c(vector(2, 1, 3, MPI_INT), 0, 4, &type);
    EXPECT_SELECTS(type, 3, 0, 3, 1, 4, 2, 5);
    MPI_Type_dup(type, &copy);
    MPI_Type_free(&type);
    EXPECT_TRUE(type == MPI_DATATYPE_NULL);
    EXPECT_SELECTS(copy, 2, 0, 3, 1, 4);
}

static void subarrays(void) {
    MPI_Datatype type;
    MPI_Type_create_subarray(2, (int[]){3, 4}, (int[]){2, 2}, (int[]){1, 1}, MPI_ORDER_C, MPI_INT, &type);
    EXPECT_SHAPE(type, 16, 0, 48, 20, 24);
    EXPECT_SELECTS(type, 2, 5, 6, 9, 10, 17, 18, 21, 22);
#if HAS_LARGE_COUNTS
    MPI_Type_create_subarray_c(3, (MPI_Count[]){2, 3, 2}, (MPI_Count[]){1, 2, 2}, (MPI_Count[]){1, 1, 0},
                               MPI_ORDER_FORTRAN, MPI_INT, &type);
    EXPECT_SELECTS(type, 1, 3, 5, 9, 11);
#endif
    MPI_Type_create_subarray(1, (int[]){4}, (int[]){2}, (int[]){1}, MPI_ORDER_C, vector(2, 1, 2, MPI_INT), &type);
    EXPECT_SELECTS(type, 1, 3, 5, 6, 8);
}

// The parts of all processes tile the array, whatever is left over at its edges.
static void distributed_arrays(int order) {
    enum { ROWS = 7, COLUMNS = 5, BLOCK = 2 };
    int ways[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, blocks[] = {BLOCK, MPI_DISTRIBUTE_DFLT_DARG};
    for (int process = 0; process < 6; process++) {
        int mine[ROWS * COLUMNS], n = 0;
        MPI_Aint lower, extent;
        MPI_Datatype type;
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            int row = order == MPI_ORDER_C ? i / COLUMNS : i % ROWS;
            int column = order == MPI_ORDER_C ? i % COLUMNS : i / ROWS;
            if (row / BLOCK % 3 == process / 2 && column / 3 == process % 2) mine[n++] = i;
        }
        if (process % 2 || !HAS_LARGE_COUNTS)
            MPI_Type_create_darray(6, process, 2, (int[]){ROWS, COLUMNS}, ways, blocks, (int[]){3, 2}, order, MPI_INT, &type);
        else
            MPI_Type_create_darray_c(6, process, 2, (MPI_Count[]){ROWS, COLUMNS}, ways, blocks, (int[]){3, 2}, order,
                                     MPI_INT, &type);
        expect_selects(type, 1, mine, n, __LINE__);
        MPI_Type_get_extent(type, &lower, &extent);
        EXPECT(lower, 0);
        EXPECT(extent, sizeof mine);
    }
}

int main(void) {
    begin();
    regular();
    listed();
    structs();
    resized_and_duplicated();
    subarrays();
    distributed_arrays(MPI_ORDER_C);
    distributed_arrays(MPI_ORDER_FORTRAN);
    return end();
}

// ranks: 1
// A type gives back the arguments that made it, even after its parts are freed.
#include "types.h"

enum { MOST = 16 };

// Compares the integers, addresses and large counts, joined in that order. Returns the first part.
#define EXPECT_CONTENTS(type, combiner, integers, addresses, ...) \
    expect_contents(type, combiner, integers, addresses, (MPI_Count[]){__VA_ARGS__}, \
                    LENGTH(((MPI_Count[]){__VA_ARGS__})), __LINE__)

static MPI_Datatype expect_contents(MPI_Datatype type, int combiner, int integers, int addresses,
                                    const MPI_Count *want, int n, int line) {
    int got, small[3], numbers[MOST];
    MPI_Aint places[MOST];
    MPI_Count lengths[4], counts[MOST];
    MPI_Datatype parts[MOST] = {MPI_DATATYPE_NULL};
    if (HAS_LARGE_COUNTS) MPI_Type_get_envelope_c(type, &lengths[0], &lengths[1], &lengths[2], &lengths[3], &got);
    else {
        MPI_Type_get_envelope(type, &small[0], &small[1], &small[2], &got);
        lengths[0] = small[0], lengths[1] = small[1], lengths[2] = 0;
    }
    expect(got, combiner, "the combiner", line);
    expect(lengths[0], integers, "the number of integers", line);
    expect(lengths[1], addresses, "the number of addresses", line);
    expect(lengths[2], n - integers - addresses, "the number of large counts", line);
    if (lengths[2]) MPI_Type_get_contents_c(type, lengths[0], lengths[1], lengths[2], lengths[3], numbers, places, counts, parts);
    else {
        MPI_Type_get_envelope(type, &small[0], &small[1], &small[2], &got);
        MPI_Type_get_contents(type, small[0], small[1], small[2], numbers, places, parts);
    }
    for (int i = 0; i < n; i++) {
        int rest = i - integers;
        expect(rest < 0 ? numbers[i] : rest < addresses ? places[rest] : counts[rest - addresses], want[i], "an argument", line);
    }
    return parts[0];
}

static void small_forms(void) {
    MPI_Datatype type;
    int lengths[] = {2, 0}, places[] = {7, -1};
    MPI_Aint bytes[] = {40, -8};
    EXPECT_TRUE(EXPECT_CONTENTS(contiguous(1, MPI_INT), MPI_COMBINER_CONTIGUOUS, 1, 0, 1) == MPI_INT);
    EXPECT_CONTENTS(vector(0, 3, -5, MPI_INT), MPI_COMBINER_VECTOR, 3, 0, 0, 3, -5);
    MPI_Type_create_hvector(2, 3, 12, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_HVECTOR, 2, 1, 2, 3, 12);
    MPI_Type_indexed(2, lengths, places, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_INDEXED, 5, 0, 2, 2, 0, 7, -1);
    MPI_Type_create_hindexed(2, lengths, bytes, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_HINDEXED, 3, 2, 2, 2, 0, 40, -8);
    MPI_Type_create_indexed_block(2, 4, places, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_INDEXED_BLOCK, 4, 0, 2, 4, 7, -1);
    MPI_Type_create_hindexed_block(2, 4, bytes, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_HINDEXED_BLOCK, 2, 2, 2, 4, 40, -8);
    type = pair(MPI_DOUBLE_INT, 8, MPI_CHAR, 0);
    EXPECT_TRUE(EXPECT_CONTENTS(type, MPI_COMBINER_STRUCT, 3, 2, 2, 1, 1, 8, 0) == MPI_DOUBLE_INT);
    EXPECT_CONTENTS(resized(MPI_INT, -4, 9), MPI_COMBINER_RESIZED, 0, 2, -4, 9);
    MPI_Type_create_subarray(1, (int[]){9}, (int[]){4}, (int[]){2}, MPI_ORDER_FORTRAN, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_SUBARRAY, 5, 0, 1, 9, 4, 2, MPI_ORDER_FORTRAN);
    MPI_Type_create_darray(3, 2, 1, (int[]){9}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){MPI_DISTRIBUTE_DFLT_DARG},
                           (int[]){3}, MPI_ORDER_C, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_DARRAY, 8, 0, 3, 2, 1, 9, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_DFLT_DARG, 3,
                    MPI_ORDER_C);
    MPI_Type_create_f90_real(6, MPI_UNDEFINED, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_F90_REAL, 2, 0, 6, MPI_UNDEFINED);
}

static void large_forms(void) {
    const MPI_Count many = (MPI_Count)1 << 33;
    MPI_Datatype type;
    if (!HAS_LARGE_COUNTS) return;
    MPI_Type_vector_c(2, many, 2 * many, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_VECTOR, 0, 0, 2, many, 2 * many);
    MPI_Type_create_resized_c(MPI_INT, 1, many, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_RESIZED, 0, 0, 1, many);
    MPI_Type_create_subarray_c(1, &many, (MPI_Count[]){4}, (MPI_Count[]){2}, MPI_ORDER_C, MPI_INT, &type);
    EXPECT_CONTENTS(type, MPI_COMBINER_SUBARRAY, 2, 0, 1, MPI_ORDER_C, many, 4, 2);
}

static void parts_outlive_their_handles(void) {
    int counts[3], combiner;
    MPI_Datatype inner = vector(2, 1, 3, MPI_INT), outer = contiguous(2, inner), copy, part;
    MPI_Type_free(&inner);
    for (int round = 0; round < 2; round++) {
        part = EXPECT_CONTENTS(outer, MPI_COMBINER_CONTIGUOUS, 1, 0, 2);
        EXPECT_CONTENTS(part, MPI_COMBINER_VECTOR, 3, 0, 2, 1, 3);
        EXPECT_SELECTS(part, 1, 0, 3);
        MPI_Type_free(&part);
    }
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_get_envelope(copy, &counts[0], &counts[1], &counts[2], &combiner);
    EXPECT(combiner, MPI_COMBINER_DUP);
    MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &part);
    EXPECT_TRUE(part == MPI_INT);
    MPI_Type_get_envelope(MPI_FLOAT_INT, &counts[0], &counts[1], &counts[2], &combiner);
    EXPECT(combiner, MPI_COMBINER_NAMED);
    EXPECT(counts[0] | counts[1] | counts[2], 0);
}

int main(void) {
    begin();
    small_forms();
    large_forms();
    parts_outlive_their_handles();
    return end();
}

// ranks: 1
// halyard: the limits and the classes are Halyard's, and other MPIs crash on some of these
// A datatype that cannot exist, or data that does not fit, is refused with a reason, and nothing is written.
#include "types.h"

static void constructors(void) {
    MPI_Datatype type = MPI_INT, stale;
    EXPECT_REFUSED(MPI_Type_contiguous(-7, MPI_INT, &type), MPI_ERR_COUNT, "rank 0: MPI_Type_contiguous: count is -7");
    EXPECT_REFUSED(MPI_Type_vector(1, -2, 1, MPI_INT, &type), MPI_ERR_ARG, "blocklength is -2");
    EXPECT_REFUSED(MPI_Type_indexed(2, (int[]){1, -3}, (int[]){0, 1}, MPI_INT, &type), MPI_ERR_ARG, "blocklengths[1] is -3");
    EXPECT_REFUSED(MPI_Type_indexed(1, (int[]){1}, NULL, MPI_INT, &type), MPI_ERR_ARG, "displacements is a null pointer");
    EXPECT_REFUSED(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
    EXPECT_CLASS(MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    EXPECT_REFUSED(MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){0}, 99, MPI_INT, &type), MPI_ERR_ARG, "99");
    EXPECT_CLASS(MPI_Type_create_darray(4, 0, 1, (int[]){9}, (int[]){MPI_DISTRIBUTE_BLOCK}, (int[]){2}, (int[]){4},
                                        MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
    EXPECT_REFUSED(MPI_Type_free(&type), MPI_ERR_TYPE, "predefined");
    EXPECT_TRUE(type == MPI_INT);
    stale = type = contiguous(2, MPI_INT);
    EXPECT_REFUSED(MPI_Send(&type, 0, type, 0, 0, WORLD), MPI_ERR_TYPE, "MPI_Type_commit");
    MPI_Type_free(&type);
    EXPECT_REFUSED(MPI_Type_commit(&stale), MPI_ERR_TYPE, "freed");
}

static void limits(void) {
    MPI_Datatype type = MPI_INT, next;
#if HAS_LARGE_COUNTS
    EXPECT_REFUSED(MPI_Type_contiguous_c(INT64_MAX / 2, MPI_INT, &next), MPI_ERR_ARG, "does not fit");
#endif
    EXPECT_CLASS(MPI_Type_create_hvector(3, 1, INT64_MAX / 2 + 1, MPI_INT, &next), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Type_create_resized(MPI_INT, INT64_MAX, 8, &next), MPI_ERR_ARG);
    for (int depth = 0; depth < 1024; depth++) {
        EXPECT(MPI_Type_create_struct(1, (int[]){1}, (MPI_Aint[]){depth % 4 ? 0 : 4}, &type, &next), MPI_SUCCESS);
        type = next;
    }
    EXPECT_SELECTS(type, 2, 256, 257);
    EXPECT_REFUSED(MPI_Type_dup(type, &next), MPI_ERR_TYPE, "nest at most 1024");
}

static void packing(void) {
    int values[2] = {1, 2}, packed[2] = {0}, position = 1;
    MPI_Aint wide = 0;
    EXPECT_REFUSED(MPI_Pack(values, 2, MPI_INT, packed, 8, &position, WORLD), MPI_ERR_TRUNCATE, "takes 8 bytes");
    EXPECT_CLASS(MPI_Unpack(packed, 8, &position, values, 2, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    EXPECT_CLASS(MPI_Pack_external("external32", values, 2, MPI_INT, packed, 7, &wide), MPI_ERR_TRUNCATE);
    EXPECT_REFUSED(MPI_Pack_external_size("big", 1, MPI_INT, &wide), MPI_ERR_ARG, "\"big\"");
    EXPECT_TRUE(position == 1 && packed[0] == 0 && values[0] == 1);
    position = -4;
    EXPECT_REFUSED(MPI_Pack(values, 1, MPI_INT, packed, 8, &position, WORLD), MPI_ERR_ARG, "position -4");
}

static void contents(void) {
    int numbers[4];
    MPI_Datatype type;
    EXPECT_CLASS(MPI_Type_get_contents(MPI_INT, 4, 0, 1, numbers, NULL, &type), MPI_ERR_TYPE);
    EXPECT_REFUSED(MPI_Type_get_contents(vector(1, 1, 1, MPI_INT), 2, 0, 1, numbers, NULL, &type), MPI_ERR_ARG, "max_integers is 2");
#if HAS_LARGE_COUNTS
    MPI_Type_contiguous_c(1, MPI_INT, &type);
    EXPECT_REFUSED(MPI_Type_get_envelope(type, numbers, numbers + 1, numbers + 2, numbers + 3), MPI_ERR_TYPE, "_c");
#endif
}

int main(void) {
    begin();
    return_errors();
    constructors();
    limits();
    packing();
    contents();
    return end();
}

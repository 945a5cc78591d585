// ranks: 1
// Sizes and bounds follow the type map: padding, explicit bounds, negative extents, empty types and huge ones.
#include "types.h"

static void padding(void) {
    EXPECT_SHAPE(pair(MPI_DOUBLE, 0, MPI_CHAR, 8), 9, 0, 16, 0, 9);
    EXPECT_SHAPE(pair(MPI_CHAR, 0, MPI_SHORT, 2), 3, 0, 4, 0, 4);
    EXPECT_SHAPE(pair(contiguous(1, MPI_SHORT), 0, MPI_CHAR, 2), 3, 0, 4, 0, 3);
    EXPECT_SHAPE(pair(MPI_LONG_DOUBLE, 0, MPI_CHAR, 16), 17, 0, 32, 0, 17);
    EXPECT_SHAPE(pair(MPI_C_FLOAT_COMPLEX, 0, MPI_CHAR, 8), 9, 0, 12, 0, 9);
    EXPECT_SHAPE(MPI_DOUBLE_INT, 12, 0, 16, 0, 12);
    EXPECT_SHAPE(MPI_SHORT_INT, 6, 0, 8, 0, 8);
    EXPECT_SHAPE(contiguous(2, MPI_DOUBLE_INT), 24, 0, 32, 0, 28);
}

static void explicit_bounds(void) {
    MPI_Datatype type, backwards = resized(contiguous(4, MPI_BYTE), 6, -9);
    EXPECT_SHAPE(resized(MPI_INT, -3, 9), 4, -3, 9, 0, 4);
    EXPECT_SHAPE(contiguous(3, resized(MPI_INT, -3, 9)), 12, -3, 27, 0, 22);
    EXPECT_SHAPE(resized(resized(MPI_INT, -100, 200), 4, 0), 4, 4, 0, 0, 4);
    EXPECT_SHAPE(backwards, 4, 6, -9, 0, 4);
    EXPECT_SHAPE(contiguous(3, backwards), 12, -12, 9, -18, 22);
    EXPECT_SHAPE(vector(3, 1, -2, MPI_INT), 12, -16, 20, -16, 20);
    EXPECT_SHAPE(vector(3, 2, 0, MPI_INT), 24, 0, 8, 0, 8);
    MPI_Type_dup(backwards, &type);
    EXPECT_SHAPE(type, 4, 6, -9, 0, 4);
}

static void empty_blocks(void) {
    MPI_Datatype type;
    EXPECT_SHAPE(contiguous(0, MPI_INT), 0, 0, 0, 0, 0);
    EXPECT_SHAPE(vector(0, 3, 5, MPI_INT), 0, 0, 0, 0, 0);
    MPI_Type_indexed(0, NULL, NULL, MPI_INT, &type);
    EXPECT_SHAPE(type, 0, 0, 0, 0, 0);
    MPI_Type_create_struct(0, NULL, NULL, NULL, &type);
    EXPECT_SHAPE(type, 0, 0, 0, 0, 0);
    MPI_Type_indexed(3, (int[]){0, 10, 0}, (int[]){0, 15, 99}, MPI_INT, &type);
    EXPECT_SHAPE(type, 40, 60, 40, 60, 40);
    MPI_Type_create_struct(2, (int[]){0, 1}, (MPI_Aint[]){-64, 4}, (MPI_Datatype[]){MPI_CHAR, MPI_INT}, &type);
    EXPECT_SHAPE(type, 4, 4, 4, 4, 4);
}

static void huge(void) {
    const MPI_Count bytes = (MPI_Count)1 << 43;
    MPI_Datatype type = committed(vector(1 << 20, 1 << 20, 1 << 21, MPI_DOUBLE));
    MPI_Count got, lower;
    int small;
    MPI_Type_size(type, &small);
    EXPECT(small, MPI_UNDEFINED);
    MPI_Type_size_c(type, &got);
    EXPECT(got, bytes);
    MPI_Type_size_x(type, &got);
    EXPECT(got, bytes);
    int (*extents[])(MPI_Datatype, MPI_Count *, MPI_Count *) = {
        MPI_Type_get_extent_c, MPI_Type_get_extent_x, MPI_Type_get_true_extent_c, MPI_Type_get_true_extent_x};
    for (int i = 0; i < LENGTH(extents); i++) {
        extents[i](type, &lower, &got);
        EXPECT(lower, 0);
        EXPECT(got, 2 * bytes - (8 << 20));
    }
#if HAS_LARGE_COUNTS
    MPI_Pack_size_c(3, type, WORLD, &got);
    EXPECT_TRUE(got >= 3 * bytes);
#endif
}

static void expect_named(MPI_Datatype type, const char *name, int bytes) {
    char got[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(type, got, &length);
    EXPECT_TEXT(got, name);
    EXPECT(length, strlen(name));
    EXPECT_SHAPE(type, bytes, 0, bytes, 0, bytes);
}

static void predefined(void) {
#define NAMED(type, c_type) expect_named(type, #type, sizeof(c_type))
    NAMED(MPI_CHAR, char);
    NAMED(MPI_WCHAR, wchar_t);
    NAMED(MPI_UNSIGNED_SHORT, short);
    NAMED(MPI_LONG, long);
    NAMED(MPI_UINT64_T, uint64_t);
    NAMED(MPI_C_BOOL, _Bool);
    NAMED(MPI_LONG_DOUBLE, long double);
    NAMED(MPI_C_DOUBLE_COMPLEX, double _Complex);
    NAMED(MPI_AINT, MPI_Aint);
    NAMED(MPI_OFFSET, MPI_Offset);
    NAMED(MPI_COUNT, MPI_Count);
    NAMED(MPI_2INT, int[2]);
    NAMED(MPI_DOUBLE_PRECISION, double);
    NAMED(MPI_PACKED, char);
    MPI_Datatype type = contiguous(2, MPI_INT);
    expect_named(type, "", 8);
    MPI_Type_set_name(type, " two ints");
    expect_named(type, " two ints", 8);
}

static void found_by_description(void) {
    MPI_Datatype type, again;
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    EXPECT_SHAPE(type, 8, 0, 8, 0, 8);
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 2, &type);
    EXPECT_SHAPE(type, 2, 0, 2, 0, 2);
    MPI_Type_create_f90_integer(9, &type);
    EXPECT_SHAPE(type, 4, 0, 4, 0, 4);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    EXPECT_SHAPE(type, 8, 0, 8, 0, 8);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    EXPECT_TRUE(type == again);
    MPI_Type_create_f90_complex(6, 37, &type);
    EXPECT_SHAPE(type, 8, 0, 8, 0, 8);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    EXPECT_TRUE(type == MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_BYTE, MPI_FLOAT, &type);
    EXPECT_TRUE(type == MPI_DATATYPE_NULL);
}

int main(void) {
    begin();
    padding();
    explicit_bounds();
    empty_blocks();
    huge();
    predefined();
    found_by_description();
    return end();
}

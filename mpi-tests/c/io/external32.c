// ranks: 2
// halyard: MPICH and Open MPI keep the native sizes, or do not convert in every call
// In external32 a file holds big-endian items of the standard's sizes, and views are measured in those.
#include "forms.h"

#include <complex.h>
#include <stdbool.h>
#include <stddef.h>
#include <wchar.h>

#define EXPECT_STORED(c_type, value, type, bytes) \
    do { \
        c_type back = 0; \
        round_trip(&(c_type){value}, &back, type, bytes, sizeof bytes - 1); \
        EXPECT_TRUE(back == (value)); \
    } while (0)

static MPI_Aint extent_in(MPI_File file, MPI_Datatype type) {
    MPI_Aint extent = -1;
    MPI_Count large = -1;
    OK(MPI_File_get_type_extent(file, type, &extent));
    OK(MPI_File_get_type_extent_c(file, type, &large));
    EXPECT(large, extent);
    return extent;
}

static void round_trip(void *value, void *back, MPI_Datatype type, const char *want, int bytes) {
    MPI_Status status;
    MPI_File file = scratch();
    OK(MPI_File_set_view(file, 0, type, type, "external32", NO_INFO));
    EXPECT(extent_in(file, type), bytes);
    if (rank == 0) OK(MPI_File_write(file, value, 1, type, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS(want, bytes);
    OK(MPI_File_read_at(file, 0, back, 1, type, &status));
    EXPECT_COUNT(status, type, 1);
    close_file(&file);
}

static void predefined_types(void) {
    EXPECT_STORED(char, 'a', MPI_CHAR, "a");
    EXPECT_STORED(bool, true, MPI_C_BOOL, "\1");
    EXPECT_STORED(wchar_t, 0x20ac, MPI_WCHAR, "\x20\xac");
    EXPECT_STORED(short, -2, MPI_SHORT, "\xff\xfe");
    EXPECT_STORED(int, 0x01020304, MPI_INT, "\1\2\3\4");
    EXPECT_STORED(long, -3, MPI_LONG, "\xff\xff\xff\xfd");
    EXPECT_STORED(unsigned long, 0xf1020304, MPI_UNSIGNED_LONG, "\xf1\2\3\4");
    EXPECT_STORED(long long, 0x0102030405060708, MPI_LONG_LONG, "\1\2\3\4\5\6\7\10");
    EXPECT_STORED(MPI_Aint, 258, MPI_AINT, "\0\0\0\0\0\0\1\2");
    EXPECT_STORED(float, 1.5f, MPI_FLOAT, "\x3f\xc0\0\0");
    EXPECT_STORED(double, -2.5, MPI_DOUBLE, "\xc0\4\0\0\0\0\0\0");
    EXPECT_STORED(long double, 1.5L, MPI_LONG_DOUBLE, "\x3f\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0\0");
    EXPECT_STORED(float complex, 1.5f - 2 * I, MPI_C_FLOAT_COMPLEX, "\x3f\xc0\0\0\xc0\0\0\0");
}

// Memory has padding, and the file has none.
static void a_structure(void) {
    struct record {
        char letter;
        long number;
        short small;
    } out[2] = {{'a', 1, 2}, {'b', -1, 3}}, in[2] = {0};
    MPI_Aint fields[] = {offsetof(struct record, letter), offsetof(struct record, number),
                         offsetof(struct record, small)};
    MPI_Datatype members[] = {MPI_CHAR, MPI_LONG, MPI_SHORT}, in_memory, packed;
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, fields, members, &in_memory);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 1, 5}, members, &packed);
    MPI_Type_commit(&in_memory);
    MPI_Datatype in_file = padded(1, packed, 7);
    MPI_File file = scratch();
    OK(MPI_File_set_view(file, 0, in_file, in_file, "external32", NO_INFO));
    EXPECT(extent_in(file, in_file), 7);
    OK(MPI_File_write_ordered(file, &out[rank], 1, in_memory, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS("a\0\0\0\1\0\2" "b\xff\xff\xff\xff\0\3", 14);
    OK(MPI_File_read(file, in, 2, in_memory, NO_STATUS));
    for (int i = 0; i < 2; i++)
        EXPECT_TRUE(in[i].letter == out[i].letter && in[i].number == out[i].number && in[i].small == out[i].small);
    MPI_Type_free(&in_memory), MPI_Type_free(&packed), MPI_Type_free(&in_file);
    close_file(&file);
}

// Distances in items shrink with a long. Distances in bytes stay as they are.
static void extents(void) {
    char representation[MPI_MAX_DATAREP_STRING];
    MPI_Offset start;
    MPI_Datatype types[5], etype, filetype;
    MPI_Type_vector(2, 1, 3, MPI_LONG, &types[0]);
    MPI_Type_indexed(2, (int[]){1, 2}, (int[]){0, 4}, MPI_LONG, &types[1]);
    MPI_Type_create_subarray(2, (int[]){3, 5}, (int[]){1, 2}, (int[]){1, 1}, MPI_ORDER_C, MPI_LONG, &types[2]);
    MPI_Type_create_hvector(2, 1, 24, MPI_LONG, &types[3]);
    MPI_Type_create_resized(MPI_LONG, 0, 40, &types[4]);
    int want[] = {16, 24, 60, 28, 40}, second_byte[] = {12, 16, 28, 24, 40};
    MPI_File file = scratch();
    EXPECT(extent_in(file, MPI_LONG), sizeof(long));
    for (int i = 0; i < LENGTH(types); i++) {
        MPI_Type_commit(&types[i]);
        OK(MPI_File_set_view(file, 0, MPI_LONG, types[i], "external32", NO_INFO));
        EXPECT(extent_in(file, types[i]), want[i]);
        EXPECT(byte_offset_of(file, 1), second_byte[i]);
        MPI_Type_free(&types[i]);
    }
    OK(MPI_File_get_view(file, &start, &etype, &filetype, representation));
    EXPECT_TEXT(representation, "external32");
    EXPECT_TRUE(etype == MPI_LONG);
    MPI_Type_free(&filetype);
    close_file(&file);
}

// The longs are apart in memory, and interleaved with the other rank's in the file unless the pointer is shared.
static void many_longs(enum form form, int count) {
    long *out = calloc(2 * count, sizeof(long)), *in = calloc(2 * count + 2, sizeof(long));
    unsigned char *want = malloc(4 * size * count);
    int is_shared = uses_shared_pointer(form);
    MPI_Status status;
    MPI_Datatype column, spaced = padded(1, MPI_LONG, 2 * sizeof(long));
    MPI_Type_create_subarray(1, &size, (int[]){1}, &rank, MPI_ORDER_C, MPI_LONG, &column);
    MPI_Type_commit(&column);
    for (int i = 0; i < count; i++) out[2 * i] = -(is_shared ? rank * count + i : place_in_turn(i, 1));
    for (int i = 0; i < 4 * size * count; i++) want[i] = (uint32_t)-(i / 4) >> (24 - i % 4 * 8);

    MPI_File file = scratch();
    OK(MPI_File_set_view(file, 0, MPI_LONG, is_shared ? MPI_LONG : column, "external32", NO_INFO));
    OK(transfer_in_order(WORLD, (struct access){file, form, WRITE, 0, 0, out, count, spaced}, &status));
    EXPECT_COUNT(status, spaced, count);
    if (uses_own_pointer(form)) EXPECT(position_of(file), count);
    settle(file);
    EXPECT_CONTENTS(want, 4 * size * count);

    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    int past_end = !is_shared || rank == size - 1;
    OK(transfer_in_order(WORLD, (struct access){file, form, READ, 0, 0, in, count + past_end, spaced}, &status));
    EXPECT_COUNT(status, spaced, count);
    for (int i = 0; i < 2 * count + 2; i++) EXPECT(in[i], i < 2 * count ? out[i] : 0);
    close_file(&file);
    MPI_Type_free(&column), MPI_Type_free(&spaced);
    free(out), free(in), free(want);
}

int main(void) {
    begin_io();
    predefined_types();
    a_structure();
    extents();
    EACH_FORM(form) many_longs(form, 100);
    many_longs(AT_ALL, 300000);
    return end_io();
}

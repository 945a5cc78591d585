// ranks: 2
// halyard: MPICH and Open MPI take no conversion functions
// A representation of the program's own, in which an int is six decimal digits.
#include "forms.h"

enum { DIGITS = 6 };

static int state, is_broken;

static int extent_of(MPI_Datatype type, MPI_Aint *extent, void *extra) {
    EXPECT_TRUE(type == MPI_INT && extra == &state);
    *extent = DIGITS;
    return MPI_SUCCESS;
}

static int native_extent_of(MPI_Datatype type, MPI_Aint *extent, void *extra) {
    (void)extra;
    return MPI_Type_get_extent(type, &(MPI_Aint){0}, extent);
}

// The ints of this test's datatypes are evenly spaced. A position counts ints, and not whole datatypes.
static long stride_of(MPI_Datatype type) {
    int bytes;
    MPI_Aint lower, extent;
    MPI_Type_size(type, &bytes);
    MPI_Type_get_extent(type, &lower, &extent);
    return extent / bytes;
}

static void print_digits(char *digits, int value) {
    for (int i = DIGITS - 1; i >= 0; i--, value /= 10) digits[i] = '0' + value % 10;
}

static int encode_c(void *memory, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position, void *extra) {
    long stride = stride_of(type);
    EXPECT_TRUE(extra == &state);
    for (MPI_Count i = 0; i < count; i++)
        print_digits((char *)stored + i * DIGITS, ((int *)memory)[(position + i) * stride]);
    return is_broken ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static int decode_c(void *memory, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position, void *extra) {
    long stride = stride_of(type);
    EXPECT_TRUE(extra == &state);
    for (MPI_Count i = 0; i < count; i++) {
        char digits[DIGITS + 1] = {0};
        ((int *)memory)[(position + i) * stride] = atoi(memcpy(digits, (char *)stored + i * DIGITS, DIGITS));
    }
    return is_broken ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static int encode(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *extra) {
    return encode_c(memory, type, count, stored, position, extra);
}

static int decode(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *extra) {
    return decode_c(memory, type, count, stored, position, extra);
}

// Memory has pairs of ints with a hole after each int. The ranks' ints alternate in the file.
static void round_trip(const char *name, enum form form, int pairs) {
    int count = 2 * pairs, *out = calloc(2 * count, sizeof(int)), *in = calloc(2 * count + 4, sizeof(int));
    char *want = malloc(size * count * DIGITS);
    MPI_Aint extent;
    MPI_Status status;
    MPI_Datatype column, spaced = padded(1, MPI_INT, 2 * sizeof(int)), pair = padded(2, spaced, 4 * sizeof(int));
    MPI_Type_create_subarray(1, &size, (int[]){1}, &rank, MPI_ORDER_C, MPI_INT, &column);
    MPI_Type_commit(&column);
    for (int i = 0; i < count; i++) out[2 * i] = place_in_turn(i, 1);
    for (int i = 0; i < size * count; i++) print_digits(&want[i * DIGITS], i);

    MPI_File file = scratch();
    OK(MPI_File_set_view(file, 0, MPI_INT, column, name, NO_INFO));
    OK(MPI_File_get_type_extent(file, column, &extent));
    EXPECT(extent, size * DIGITS);
    OK(transfer((struct access){file, form, WRITE, 0, 0, out, pairs, pair}, &status));
    EXPECT_COUNT(status, pair, pairs);
    settle(file);
    EXPECT_CONTENTS(want, size * count * DIGITS);
    OK(transfer((struct access){file, form, READ, 0, 0, in, pairs + 1, pair}, &status));
    EXPECT_COUNT(status, pair, pairs);
    for (int i = 0; i < 2 * count + 4; i++) EXPECT(in[i], i < 2 * count ? out[i] : 0);
    close_file(&file);
    MPI_Type_free(&column), MPI_Type_free(&spaced), MPI_Type_free(&pair);
    free(out), free(in), free(want);
}

static void a_function_fails_at_one_rank(void) {
    int values[2] = {1, 2};
    MPI_File file = scratch();
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digits", NO_INFO));
    OK(MPI_File_write_at(file, 2 * rank, values, 2, MPI_INT, NO_STATUS));
    is_broken = rank == 1;
    EACH_PRIVATE_FORM(form)
        for (enum direction direction = READ; direction <= WRITE; direction++) {
            int code = transfer((struct access){file, form, direction, 0, 2 * rank, values, 2, MPI_INT}, NO_STATUS);
            if (is_broken) EXPECT_CLASS(code, MPI_ERR_CONVERSION);
            else if (!is_collective(form)) OK(code);
        }
    is_broken = 0;
    close_file(&file);
}

static void no_conversion(const char *name) {
    int want[] = {0, 1};
    MPI_File file = scratch();
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, name, NO_INFO));
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, NO_STATUS));
    settle(file);
    int got[2] = {-1, -1};
    OK(MPI_File_read(file, got, 2, MPI_INT, NO_STATUS));
    EXPECT_TRUE(got[0] == 0 && got[1] == 1);
    if (strcmp(name, "internal")) EXPECT_CONTENTS(want, sizeof want);
    EXPECT_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "unheard of", NO_INFO), MPI_ERR_UNSUPPORTED_DATAREP);
    close_file(&file);
}

int main(void) {
    begin_io();
    OK(MPI_Register_datarep("digits", decode, encode, extent_of, &state));
    if (HAS_LARGE_COUNTS) OK(MPI_Register_datarep_c("large digits", decode_c, encode_c, extent_of, &state));
    else OK(MPI_Register_datarep("large digits", decode, encode, extent_of, &state));
    OK(MPI_Register_datarep("as is", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, native_extent_of, NULL));
    // These errors go to the handler of MPI_FILE_NULL, which returns.
    EXPECT_CLASS(MPI_Register_datarep("digits", decode, encode, extent_of, NULL), MPI_ERR_DUP_DATAREP);
    EXPECT_CLASS(MPI_Register_datarep("external32", decode, encode, extent_of, NULL), MPI_ERR_DUP_DATAREP);
    EACH_PRIVATE_FORM(form) round_trip(form % 2 ? "digits" : "large digits", form, 50);
    round_trip("digits", AT_ALL, 120000);
    a_function_fails_at_one_rank();
    no_conversion("as is");
    no_conversion("internal");
    return end_io();
}

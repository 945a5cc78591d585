// ranks: 1 3
// halyard: the standard leaves these cases open
// What programs and the libraries above MPI do at the edge of the standard.
#include "io.h"

static void delete_on_close_of_a_file_that_is_gone(void) {
    MPI_File file = scratch();
    delete_file(NAME);
    close_file(&file);
}

// Copies the hint, as HDF5 does. Returns whether there is one.
static int shows_its_name(const char *name) {
    char value[MPI_MAX_INFO_VAL + 1];
    int is_set, length = sizeof value;
    MPI_Info info;
    MPI_File file = open_file(WORLD, name, SCRATCH);
    OK(MPI_File_get_info(file, &info));
    MPI_Info_get_string(info, "filename", &length, value, &is_set);
    if (is_set) EXPECT(strcmp(value, name), 0);
    MPI_Info_free(&info);
    close_file(&file);
    return is_set;
}

static void the_name_among_the_hints(void) {
    char name[MPI_MAX_INFO_VAL + 16] = "";
    while (strlen(name) <= MPI_MAX_INFO_VAL) strcat(name, "./");
    EXPECT_TRUE(shows_its_name(NAME));
    EXPECT_TRUE(shows_its_name("caf\xe9"));
    EXPECT_TRUE(!shows_its_name(strcat(name, NAME)));
}

static void a_name_for_each_rank(void) {
    char message[MPI_MAX_ERROR_STRING];
    int class, length;
    MPI_File file;
    int code = MPI_File_open(WORLD, rank ? "other" : NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY, NO_INFO, &file);
    MPI_Error_class(code, &class);
    MPI_Error_string(code, message, &length);
    EXPECT(class, MPI_ERR_NO_SUCH_FILE);
    EXPECT_TRUE(strstr(message, "MPI_COMM_SELF"));
    delete_file(NAME);
}

// The last rank has no part of the file.
static void a_view_of_nothing(void) {
    int in = -1, class, has_part = rank < size - 1;
    MPI_Status status;
    put_contents(WORLD, &(int){7}, sizeof(int));
    MPI_File file = scratch();
    MPI_Datatype part = padded(has_part, MPI_INT, sizeof(int));
    OK(MPI_File_set_view(file, 0, MPI_INT, part, "native", NO_INFO));
    OK(MPI_File_read_all(file, &in, 1, MPI_INT, &status));
    EXPECT_COUNT(status, MPI_INT, has_part);
    EXPECT(in, has_part ? 7 : -1);
    if (!has_part) {
        MPI_Error_class(MPI_File_write(file, &in, 1, MPI_INT, NO_STATUS), &class);
        EXPECT(class, MPI_ERR_ARG);
    }
    MPI_Type_free(&part);
    close_file(&file);
}

static long reads_so_far(void) {
    long reads = -1;
    FILE *stream = fopen("/proc/self/io", "r");
    if (stream) EXPECT(fscanf(stream, "rchar: %*d wchar: %*d syscr: %ld", &reads), 1), fclose(stream);
    return reads;
}

// A struct takes the bounds of a subarray in it, so that its other parts may lie beyond its extent.
static void a_filetype_that_is_longer_than_its_extent(void) {
    enum { COUNT = 2000 };
    int out[COUNT], in[COUNT + 1], whole[COUNT * size];
    MPI_Datatype parts[2], filetype;
    MPI_Type_create_subarray(1, &size, (int[]){1}, &rank, MPI_ORDER_C, MPI_INT, &parts[0]);
    MPI_Type_vector(COUNT - 1, 1, size, MPI_INT, &parts[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, (size + rank) * sizeof(int)}, parts, &filetype);
    MPI_Type_commit(&filetype);
    for (int i = 0; i < COUNT; i++) out[i] = place_in_turn(i, 1);
    for (int i = 0; i < LENGTH(whole); i++) whole[i] = i;

    MPI_File file = scratch();
    OK(MPI_File_set_view(file, 0, MPI_INT, filetype, "native", NO_INFO));
    OK(MPI_File_write_all(file, out, COUNT, MPI_INT, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS(whole, sizeof whole);
    long before = reads_so_far();
    OK(MPI_File_read_at(file, 0, in, COUNT, MPI_INT, NO_STATUS));
    EXPECT_TRUE(reads_so_far() - before < COUNT / 10);
    expect_same(in, out, sizeof out, "what was read", __LINE__);

    // The second copy starts one extent in.
    OK(MPI_File_read_at_all(file, 0, in, COUNT + 1, MPI_INT, NO_STATUS));
    EXPECT(in[COUNT - 1], out[COUNT - 1]);
    EXPECT(in[COUNT], size + rank);
    MPI_Type_free(&parts[0]), MPI_Type_free(&parts[1]), MPI_Type_free(&filetype);
    close_file(&file);
}

int main(void) {
    begin_io();
    delete_on_close_of_a_file_that_is_gone();
    the_name_among_the_hints();
    if (size > 1) a_name_for_each_rank();
    a_view_of_nothing();
    a_filetype_that_is_longer_than_its_extent();
    return end_io();
}

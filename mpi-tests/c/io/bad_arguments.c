// ranks: 3
// halyard: on other MPIs the rest wait for a rank that has left a collective call
// A bad argument gets its class, changes nothing and hangs nobody, even if only one rank passes it.
#include "forms.h"

static int values[8];
static MPI_Datatype uncommitted;

static void transfers(MPI_File file, int culprit) {
    struct {
        MPI_Offset offset;
        int count;
        MPI_Datatype type;
        int class;
    } cases[] = {
        {0, -1, MPI_INT, MPI_ERR_COUNT},
        {0, 1, MPI_DATATYPE_NULL, MPI_ERR_TYPE},
        {0, 1, uncommitted, MPI_ERR_TYPE},
        {0, 3, MPI_BYTE, MPI_ERR_TYPE}, // Not a whole etype.
        {-1, 1, MPI_INT, MPI_ERR_ARG},
        {INT64_MAX / 2, 1, MPI_INT, MPI_ERR_ARG}, // No file has such a byte.
    };
    view_plain(file, MPI_INT);
    for (int i = 0; i < LENGTH(cases); i++)
        EACH_FORM(form) {
            if (cases[i].offset && (uses_own_pointer(form) || uses_shared_pointer(form))) continue;
            struct access a = {file, form, (form + i + culprit) % 2, i % 2, 0, values, 0, MPI_INT};
            if (rank == culprit) a.offset = cases[i].offset, a.count = cases[i].count, a.type = cases[i].type;
            int code = transfer(a, NO_STATUS);
            if (rank == culprit) EXPECT(100 * i + class_of(code), 100 * i + cases[i].class);
            else if (!is_collective(form)) OK(code);
        }
    EXPECT(position_of(file), 0);
    EXPECT(shared_position_of(file), 0);
}

#define EXPECT_ALL_FAIL(call, class) \
    do { \
        int code = call; \
        EXPECT_TRUE(code != MPI_SUCCESS); \
        if (is_culprit) EXPECT_CLASS(code, class); \
    } while (0)

static void views(MPI_File file, int is_culprit) {
    MPI_Datatype backwards, before_start, overlapping;
    MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &backwards);
    MPI_Type_create_indexed_block(1, 1, (int[]){-3}, MPI_INT, &before_start);
    MPI_Type_create_indexed_block(2, 2, (int[]){0, 1}, MPI_INT, &overlapping);
    MPI_Type_commit(&backwards), MPI_Type_commit(&before_start), MPI_Type_commit(&overlapping);
    MPI_Datatype filetypes[] = {MPI_DATATYPE_NULL, uncommitted, backwards, before_start, overlapping};
    view_plain(file, MPI_INT);
    for (int i = 0; i < LENGTH(filetypes); i++)
        EXPECT_ALL_FAIL(MPI_File_set_view(file, 8, MPI_INT, is_culprit ? filetypes[i] : MPI_INT, "native", NO_INFO),
                        MPI_ERR_TYPE);
    // The standard names no class for a filetype that is not made of etypes.
    EXPECT_ALL_FAIL(MPI_File_set_view(file, 8, MPI_INT, is_culprit ? MPI_SHORT : MPI_INT, "native", NO_INFO),
                    MPI_ERR_ARG);
    EXPECT_ALL_FAIL(MPI_File_set_view(file, is_culprit ? -8 : 8, MPI_INT, MPI_INT, "native", NO_INFO), MPI_ERR_ARG);
    MPI_Offset start = is_culprit ? MPI_DISPLACEMENT_CURRENT : 8;
    EXPECT_ALL_FAIL(MPI_File_set_view(file, start, MPI_INT, MPI_INT, "native", NO_INFO), MPI_ERR_ARG);
    EXPECT_ALL_FAIL(MPI_File_set_view(file, 8, MPI_INT, MPI_INT, is_culprit ? "none" : "native", NO_INFO),
                    MPI_ERR_UNSUPPORTED_DATAREP);
    EXPECT(byte_offset_of(file, 1), sizeof(int));
    MPI_Type_free(&backwards), MPI_Type_free(&before_start), MPI_Type_free(&overlapping);
}

static void other_collectives(MPI_File file, int is_culprit) {
    MPI_File other;
    EXPECT_ALL_FAIL(MPI_File_set_size(file, is_culprit ? -1 : 0), MPI_ERR_ARG);
    EXPECT_ALL_FAIL(MPI_File_preallocate(file, is_culprit ? -1 : 0), MPI_ERR_ARG);
    EXPECT_ALL_FAIL(MPI_File_open(WORLD, "other", is_culprit ? MPI_MODE_CREATE : SCRATCH, NO_INFO, &other),
                    MPI_ERR_AMODE);
    EXPECT_ALL_FAIL(MPI_File_open(WORLD, is_culprit ? NULL : "other", SCRATCH, NO_INFO, &other), MPI_ERR_ARG);
    EXPECT_ALL_FAIL(MPI_File_seek_shared(file, 0, is_culprit ? -12345 : MPI_SEEK_SET), MPI_ERR_ARG);
}

static void arguments_that_must_agree(MPI_File file) {
    MPI_File other;
    EXPECT_CLASS(MPI_File_open(WORLD, NAME, rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR, NO_INFO, &other), MPI_ERR_NOT_SAME);
    EXPECT_CLASS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    EXPECT_CLASS(MPI_File_seek_shared(file, rank, MPI_SEEK_SET), MPI_ERR_NOT_SAME);
    EXPECT_CLASS(MPI_File_set_atomicity(file, rank == 1), MPI_ERR_NOT_SAME);
}

static void halves_of_split_calls(MPI_File file) {
    EXPECT_TRUE(MPI_File_read_all_end(file, values, NO_STATUS) != MPI_SUCCESS);
    OK(MPI_File_read_all_begin(file, values, 0, MPI_INT));
    EXPECT_TRUE(MPI_File_read_all_begin(file, values, 0, MPI_INT) != MPI_SUCCESS);
    OK(MPI_File_read_all_end(file, values, NO_STATUS));
    EXPECT_TRUE(MPI_File_read_all_end(file, values, NO_STATUS) != MPI_SUCCESS);
}

static void bad_handles(void) {
    MPI_Comm half, across;
    MPI_Offset bytes;
    MPI_File file = MPI_FILE_NULL;
    EXPECT_CLASS(MPI_File_close(&file), MPI_ERR_FILE);
    EXPECT_CLASS(MPI_File_get_size(file, &bytes), MPI_ERR_FILE);
    EACH_FORM(form)
        EXPECT_CLASS(transfer((struct access){file, form, READ, 0, 0, values, 1, MPI_INT}, NO_STATUS), MPI_ERR_FILE);
    MPI_File stale = file = scratch();
    close_file(&file);
    EXPECT_CLASS(MPI_File_sync(stale), MPI_ERR_FILE);

    EXPECT_CLASS(MPI_File_open(MPI_COMM_NULL, NAME, SCRATCH, NO_INFO, &file), MPI_ERR_COMM);
    MPI_Comm_split(WORLD, rank > 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank ? 0 : 1, 0, &across);
    EXPECT_CLASS(MPI_File_open(across, NAME, SCRATCH, NO_INFO, &file), MPI_ERR_COMM);
    MPI_Comm_free(&across), MPI_Comm_free(&half);
}

int main(void) {
    begin_io();
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    MPI_File file = scratch();
    for (int culprit = 0; culprit < size; culprit += size - 1) {
        transfers(file, culprit);
        views(file, rank == culprit);
        other_collectives(file, rank == culprit);
    }
    arguments_that_must_agree(file);
    halves_of_split_calls(file);

    // The ranks are still in step, and nothing has been written.
    view_in_turn(file, 0, 1, MPI_CHAR);
    OK(MPI_File_write_all(file, (char[]){'a' + rank, 'A' + rank}, 2, MPI_CHAR, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS("abcABC", 6);
    close_file(&file);
    bad_handles();
    MPI_Type_free(&uncommitted);
    return end_io();
}

// ranks: 2
// A view picks the bytes that a rank sees, keeps its datatypes alive, and can be read back.
#include "io.h"

static void expect_shape(MPI_Datatype type, int bytes, MPI_Aint extent) {
    int got_bytes;
    MPI_Aint lower, got_extent;
    MPI_Type_size(type, &got_bytes);
    MPI_Type_get_extent(type, &lower, &got_extent);
    EXPECT(got_bytes, bytes);
    EXPECT(got_extent, extent);
}

static void the_first_view_is_all_bytes(MPI_File file) {
    char representation[MPI_MAX_DATAREP_STRING];
    MPI_Offset start = -1;
    MPI_Datatype etype, filetype;
    OK(MPI_File_get_view(file, &start, &etype, &filetype, representation));
    EXPECT(start, 0);
    EXPECT_TRUE(etype == MPI_BYTE && filetype == MPI_BYTE);
    EXPECT_TEXT(representation, "native");
}

// An etype is two letters. A tile of 12 bytes has one at byte 0 and one at byte 4.
static void derived_types_outlive_their_handles(MPI_File file) {
    char representation[MPI_MAX_DATAREP_STRING];
    MPI_Offset start;
    MPI_Datatype etype = padded(2, MPI_CHAR, 2), two, filetype;
    MPI_Type_vector(2, 1, 2, etype, &two);
    filetype = padded(1, two, 12);
    OK(MPI_File_set_view(file, 1 + 2 * rank, etype, filetype, "native", NO_INFO));
    MPI_Type_free(&etype), MPI_Type_free(&two), MPI_Type_free(&filetype);
    for (int i = 0; i < 2; i++) {
        OK(MPI_File_get_view(file, &start, &etype, &filetype, representation));
        EXPECT(start, 1 + 2 * rank);
        expect_shape(etype, 2, 2), expect_shape(filetype, 4, 12);
        OK(MPI_File_write(file, &(rank ? "ABCDEFGH" : "abcdefgh")[4 * i], 2, etype, NO_STATUS));
        MPI_Type_free(&etype), MPI_Type_free(&filetype);
    }
    EXPECT(position_of(file), 4);
    settle(file);
    EXPECT_CONTENTS(".abABcdCD....efEFghGH...", 24);
}

static void a_new_view_resets_the_pointers(MPI_File file) {
    OK(MPI_File_seek(file, 3, MPI_SEEK_SET));
    view_plain(file, MPI_CHAR);
    EXPECT(position_of(file), 0);
    OK(MPI_File_seek_shared(file, 3, MPI_SEEK_SET));
    view_plain(file, MPI_CHAR);
    EXPECT(shared_position_of(file), 0);
}

// The tiles lie an extent apart, wherever the first byte of each is.
static void a_filetype_may_start_with_a_hole(MPI_File file) {
    char got[5] = {0};
    MPI_Datatype late;
    MPI_Type_create_indexed_block(2, 1, (int[]){3, 6}, MPI_CHAR, &late);
    MPI_Type_commit(&late);
    OK(MPI_File_set_view(file, 0, MPI_CHAR, late, "native", NO_INFO));
    OK(MPI_File_read_all(file, got, 3, MPI_CHAR, NO_STATUS));
    EXPECT_TEXT(got, "AdC");
    MPI_Type_free(&late);
}

static void a_rank_may_see_nothing(MPI_File file) {
    MPI_Status status;
    MPI_Datatype filetype;
    MPI_Type_vector(rank ? 3 : 0, 1, 2, MPI_CHAR, &filetype);
    MPI_Type_commit(&filetype);
    OK(MPI_File_set_view(file, 0, MPI_CHAR, filetype, "native", NO_INFO));
    OK(MPI_File_write_all(file, "123", rank ? 3 : 0, MPI_CHAR, &status));
    EXPECT_COUNT(status, MPI_CHAR, rank ? 3 : 0);
    settle(file);
    EXPECT_CONTENTS("1a2A3cdCD....efEFghGH...", 24);
    MPI_Type_free(&filetype);
}

static void memory_may_be_given_by_address(MPI_File file) {
    char first[3] = {0}, second[3] = {0};
    MPI_Aint addresses[2];
    MPI_Datatype both;
    MPI_Get_address(first, &addresses[0]), MPI_Get_address(second, &addresses[1]);
    MPI_Type_create_hindexed_block(2, 2, addresses, MPI_CHAR, &both);
    MPI_Type_commit(&both);
    view_in_turn(file, 13, 2, MPI_CHAR);
    OK(MPI_File_read_all(file, MPI_BOTTOM, 1, both, NO_STATUS));
    EXPECT_TEXT(first, rank ? "EF" : "ef");
    EXPECT_TEXT(second, rank ? "GH" : "gh");
    MPI_Type_free(&both);
}

// Only a file that is not open for writing allows this.
static void a_reader_may_see_a_byte_twice(void) {
    char got[7] = {0};
    MPI_Datatype stutter;
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_RDONLY);
    MPI_Type_create_indexed_block(3, 1, (int[]){0, 0, 1}, MPI_CHAR, &stutter);
    MPI_Type_commit(&stutter);
    OK(MPI_File_set_view(file, 13, MPI_CHAR, stutter, "native", NO_INFO));
    OK(MPI_File_read(file, got, 6, MPI_CHAR, NO_STATUS));
    EXPECT_TEXT(got, "eefEEF");
    memset(got, 0, sizeof got);
    OK(MPI_File_read_at_all(file, 1, got, 5, MPI_CHAR, NO_STATUS));
    EXPECT_TEXT(got, "efEEF");
    MPI_Type_free(&stutter);
    close_file(&file);
}

int main(void) {
    begin_io();
    put_contents(WORLD, "........................", 24);
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_RDWR);
    the_first_view_is_all_bytes(file);
    derived_types_outlive_their_handles(file);
    a_new_view_resets_the_pointers(file);
    a_filetype_may_start_with_a_hole(file);
    a_rank_may_see_nothing(file);
    memory_may_be_given_by_address(file);
    close_file(&file);
    a_reader_may_see_a_byte_twice();
    delete_file(NAME);
    return end_io();
}

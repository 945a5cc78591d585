// ranks: 2
// halyard: MPICH tells only rank 0 of a bad shared seek, and Open MPI finds another end
// Offsets count the etypes of a view, and skip its holes. Its end is the first etype that starts after the last byte.
#include "io.h"

enum { START = 10, TILE = 32 };

// A tile has room for eight ints, of which these are visible.
static const int visible[] = {1, 2, 5};

static MPI_Offset byte_of(int offset) { return START + offset / 3 * TILE + visible[offset % 3] * sizeof(int); }

static void moves(MPI_File file, int (*seek)(MPI_File, MPI_Offset, int), MPI_Offset (*position)(MPI_File)) {
    struct {
        int offset, whence, want;
    } steps[] = {
        {4, MPI_SEEK_SET, 4},  {3, MPI_SEEK_CUR, 7},   {-7, MPI_SEEK_CUR, 0},    {0, MPI_SEEK_END, 6},
        {-2, MPI_SEEK_END, 4}, {10, MPI_SEEK_END, 16}, {100, MPI_SEEK_SET, 100},
    };
    OK(MPI_File_set_size(file, START + 2 * TILE));
    for (int i = 0; i < LENGTH(steps); i++) {
        OK(seek(file, steps[i].offset, steps[i].whence));
        EXPECT(position(file), steps[i].want);
        MPI_Barrier(WORLD);
    }
    EXPECT(size_of(file), START + 2 * TILE);
    EXPECT_CLASS(seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    EXPECT_CLASS(seek(file, -101, MPI_SEEK_CUR), MPI_ERR_ARG);
    EXPECT_CLASS(seek(file, -7, MPI_SEEK_END), MPI_ERR_ARG);
    EXPECT_CLASS(seek(file, 0, -12345), MPI_ERR_ARG);
    EXPECT(position(file), 100);
    MPI_Barrier(WORLD);

    for (int bytes = 0, end = 0; bytes <= START + 2 * TILE; bytes++) {
        while (byte_of(end) < bytes) end++;
        OK(MPI_File_set_size(file, bytes));
        OK(seek(file, 0, MPI_SEEK_END));
        EXPECT(1000 * bytes + position(file), 1000 * bytes + end);
        MPI_Barrier(WORLD);
    }
}

int main(void) {
    MPI_Datatype three;
    begin_io();
    MPI_File file = scratch();
    MPI_Type_create_indexed_block(3, 1, visible, MPI_INT, &three);
    MPI_Datatype tile = padded(1, three, TILE);
    OK(MPI_File_set_view(file, START, MPI_INT, tile, "native", NO_INFO));
    for (int offset = 0; offset < 10; offset++) EXPECT(byte_offset_of(file, offset), byte_of(offset));
    EXPECT(byte_offset_of(file, 3LL << 40), byte_of(0) + ((MPI_Offset)TILE << 40));
    moves(file, MPI_File_seek, position_of);
    moves(file, MPI_File_seek_shared, shared_position_of);
    MPI_Type_free(&three), MPI_Type_free(&tile);
    close_file(&file);
    return end_io();
}

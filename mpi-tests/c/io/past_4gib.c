// ranks: 2
// Offsets, displacements, holes and sizes past 4 GiB, in a sparse file.
#include "forms.h"

#define GIB (1LL << 30)

enum { MINE = 64 };

static void expect_int_at(MPI_Offset byte, int want) {
    int got = -1, fd = open(NAME, O_RDONLY);
    EXPECT(pread(fd, &got, sizeof got, byte), sizeof got);
    EXPECT(got, want);
    close(fd);
}

// The ranks' ints straddle the mark of 4 GiB, which the view's start or else the offset reaches.
static void across_the_mark(MPI_File file, enum form form, int by_offset) {
    int out[MINE], in[MINE] = {0}, is_shared = uses_shared_pointer(form), base = 1000 * (2 * form + by_offset + 1);
    MPI_Offset first = 4 * GIB - sizeof out, start = by_offset ? 0 : first;
    MPI_Offset offset = (first - start) / sizeof(int) / (is_shared ? 1 : size);
    if (is_shared) OK(MPI_File_set_view(file, start, MPI_INT, MPI_INT, "native", NO_INFO));
    else view_in_turn(file, start, 1, MPI_INT);
    for (int i = 0; i < MINE; i++) out[i] = base + (is_shared ? rank * MINE + i : place_in_turn(i, 1));
    for (enum direction direction = WRITE, turn = 0; turn < 2; direction = READ, turn++) {
        if (is_shared) OK(MPI_File_seek_shared(file, offset, MPI_SEEK_SET));
        struct access a = {file, form, direction, 0, offset, direction == WRITE ? out : in, MINE, MPI_INT};
        OK(transfer_in_order(WORLD, a, NO_STATUS));
        settle(file);
    }
    EXPECT(memcmp(in, out, sizeof in), 0);
    for (int i = 0; i < size * MINE; i++) expect_int_at(first + i * sizeof(int), base + i);
    EXPECT(size_of(file), first + size * sizeof out);
    MPI_Barrier(WORLD);
}

static void wide_holes(MPI_File file, enum form form) {
    int out[3], in[3] = {0};
    MPI_Datatype tile = padded(1, MPI_INT, 5 * GIB);
    for (int i = 0; i < 3; i++) out[i] = 100 * form + 10 * rank + i + 1;
    OK(MPI_File_set_view(file, rank * sizeof(int), MPI_INT, tile, "native", NO_INFO));
    OK(transfer((struct access){file, form, WRITE, 0, 0, out, 3, MPI_INT}, NO_STATUS));
    settle(file);
    OK(transfer((struct access){file, form, READ, 0, 0, in, 3, MPI_INT}, NO_STATUS));
    for (int i = 0; i < 3; i++) EXPECT(in[i], out[i]), expect_int_at(5 * GIB * i + rank * sizeof(int), out[i]);
    MPI_Type_free(&tile);
    MPI_Barrier(WORLD);
}

int main(void) {
    struct stat status;
    begin_io();
    MPI_File file = scratch();
    EACH_FORM(form) across_the_mark(file, form, form % 2);
    wide_holes(file, AT);
    wide_holes(file, AT_ALL);
    EXPECT(stat(NAME, &status), 0);
    EXPECT_TRUE(status.st_blocks * 512 < GIB / 16);

    OK(MPI_File_set_size(file, 6 * GIB));
    view_plain(file, MPI_BYTE);
    OK(MPI_File_seek(file, -1, MPI_SEEK_END));
    EXPECT(position_of(file), 6 * GIB - 1);
    close_file(&file);
    return end_io();
}

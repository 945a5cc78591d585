// Fills the file system at `disk`, which has room for 1 MiB. The one at `frozen` is read-only.
#define NAME "disk/data"
#include "../c/io/no_room.h"

#include <errno.h>

enum { ROOM = 1 << 20 };

// A sparse file already has its length, so only the pages of a mapping can find no room.
static void fill_up(enum form form, int block, int is_sparse) {
    MPI_File file = scratch();
    if (is_sparse) OK(MPI_File_set_size(file, (MPI_Offset)size * ROOM));
    long count = overfill(file, form, block, size == 1 ? 2 * ROOM : ROOM, MPI_ERR_NO_SPACE, strerror(ENOSPC));
    if (size == 1 && !is_collective(form)) EXPECT(count, ROOM);
    close_file(&file);
}

static void room_comes_back(void) {
    MPI_File file = scratch();
    EXPECT_REFUSED(MPI_File_preallocate(file, 2 * ROOM), MPI_ERR_NO_SPACE, NAME);
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_write_ordered(file, &"abc"[rank], 1, MPI_BYTE, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS("abc", size);
    close_file(&file);
}

int main(void) {
    MPI_File file;
    enum form forms[] = {AT, I_OWN, AT_ALL, I_OWN_ALL, SPLIT_AT_ALL};
    begin_io();
    for (int i = 0; i < LENGTH(forms); i++) {
        fill_up(forms[i], ROOM, 0);
        fill_up(forms[i], 64, 0);
        fill_up(forms[i], 64, 1);
    }
    room_comes_back();
    EXPECT_REFUSED(MPI_File_open(WORLD, "frozen/data", SCRATCH, NO_INFO, &file), MPI_ERR_READ_ONLY, "frozen/data");
    return end_io();
}

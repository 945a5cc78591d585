// ranks: 1 3
// MPI_File_set_size cuts or extends, MPI_File_preallocate only extends, and neither moves a pointer.
#include "io.h"

enum { LARGE = 1 << 20 };

#define EXPECT_SIZE(file, want) (EXPECT(size_of(file), want), MPI_Barrier(WORLD))

int main(void) {
    static char want[LARGE] = "0123";
    struct stat status;
    begin_io();
    put_contents(WORLD, "0123456789", 10);
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
    // Sizes are in bytes, whatever the view.
    OK(MPI_File_set_view(file, 8, MPI_INT, MPI_INT, "native", NO_INFO));
    OK(MPI_File_seek(file, 2, MPI_SEEK_SET));
    OK(MPI_File_seek_shared(file, 3, MPI_SEEK_SET));
    EXPECT_SIZE(file, 10);

    OK(MPI_File_preallocate(file, 0));
    OK(MPI_File_preallocate(file, 6));
    EXPECT_SIZE(file, 10);
    OK(MPI_File_set_size(file, 4));
    EXPECT_SIZE(file, 4);
    OK(MPI_File_set_size(file, 100));
    EXPECT_SIZE(file, 100);
    OK(MPI_File_preallocate(file, LARGE));
    EXPECT_SIZE(file, LARGE);
    settle(file);
    EXPECT_CONTENTS(want, LARGE);
    EXPECT(stat(NAME, &status), 0);
    EXPECT_TRUE(status.st_blocks * 512 >= LARGE);
    MPI_Barrier(WORLD);

    // A write that follows at once is not cut off by a slower rank.
    for (int round = 0; round < 20; round++) {
        OK(MPI_File_set_size(file, 0));
        if (rank == round % size) OK(MPI_File_write_at(file, round, &round, 1, MPI_INT, NO_STATUS));
        if (rank == round % size) EXPECT(size_of(file), 8 + 4 * (round + 1));
        MPI_Barrier(WORLD);
    }
    EXPECT(position_of(file), 2);
    EXPECT(shared_position_of(file), 3);
    close_file(&file);
    return end_io();
}

// ranks: 2
// Many files are open at once, each with a handle that survives the trip to an integer. Closing gives back all that
// they took.
#include "io.h"

enum { FILES = 40 };

static int descriptors(void) {
    int count = 0;
    DIR *directory = opendir("/proc/self/fd");
    while (readdir(directory)) count++;
    closedir(directory);
    return count;
}

static void open_many(void) {
    MPI_File files[FILES];
    for (int i = 0; i < FILES; i++) {
        char name[16];
        sprintf(name, "file%d", i);
        files[i] = open_file(WORLD, name, SCRATCH);
        OK(MPI_File_seek(files[i], i, MPI_SEEK_SET));
    }
    for (int i = 0; i < FILES; i++) {
        MPI_Request request;
        MPI_File back = MPI_File_f2c(MPI_File_c2f(files[i]));
        EXPECT_TRUE(back == files[i] && MPI_File_c2f(back) != MPI_File_c2f(MPI_FILE_NULL));
#if MPI_VERSION >= 5
        EXPECT_TRUE(MPI_File_fromint(MPI_File_toint(back)) == back);
#endif
        EXPECT(position_of(back), i);
        OK(MPI_File_write_shared(back, "x", 1, MPI_BYTE, NO_STATUS));
        view_in_turn(back, size, 1, MPI_BYTE);
        OK(MPI_File_iwrite_all(back, "abcdef", 6, MPI_BYTE, &request));
        OK(MPI_Wait(&request, NO_STATUS));
    }
    for (int i = 0; i < FILES; i++) close_file(&files[i * 7 % FILES]);
}

int main(void) {
    begin_io();
    open_many();
    int before = descriptors();
    open_many();
    EXPECT(descriptors(), before);
    return end_io();
}

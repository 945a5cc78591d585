// ranks: 2
// only: shm
// Ranks that name different files in one open are refused, since an aggregator would put their data into its own.
#include "io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void expect_refusal(int descriptor) {
    char name[40];
    MPI_File file;
    snprintf(name, sizeof name, "/proc/self/fd/%d", descriptor);
    EXPECT_CLASS(MPI_File_open(WORLD, name, MPI_MODE_RDWR, NO_INFO, &file), MPI_ERR_NOT_SAME);
    close(descriptor);
}

static long inode_of(int descriptor) {
    struct stat status;
    EXPECT(fstat(descriptor, &status), 0);
    return status.st_ino;
}

int main(void) {
    begin_io();
    expect_refusal(memfd_create("same device", 0));

    int descriptor = rank == 0 ? open("/dev/shm", O_TMPFILE | O_RDWR, 0600) : memfd_create("other device", 0);
    long first = inode_of(descriptor);
    MPI_Bcast(&first, 1, MPI_LONG, 0, WORLD);
    // Two devices may use the same number.
    if (rank == 1 && inode_of(descriptor) == first) descriptor = memfd_create("other number", 0);
    expect_refusal(descriptor);
    return end_io();
}

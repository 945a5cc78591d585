// ranks: 2
// only: shm
// limit: 180
// A million communicators can be made and freed without the process growing, and many can exist at once.
#include "comms.h"
#include <sys/resource.h>

static long peak_kibibytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void make_and_free(int count) {
    MPI_Group everyone;
    MPI_Comm comm;
    MPI_Comm_group(WORLD, &everyone);
    for (int i = 0; i < count; i++) {
        if (i % 1000 == 0) MPI_Comm_split(WORLD, 0, 0, &comm);
        else if (i % 2) MPI_Comm_create_group(WORLD, everyone, i % 100, &comm);
        else MPI_Comm_dup(WORLD, &comm);
        if (i % 333 == 0) EXPECT_REACHES(comm, size, 0, 1);
        else MPI_Comm_free(&comm);
    }
    MPI_Group_free(&everyone);
}

int main(void) {
    static MPI_Comm alive[70000];
    begin();
    make_and_free(50000);
    long before = peak_kibibytes();
    make_and_free(1000000);
    EXPECT_TRUE(peak_kibibytes() - before < 4096);
    for (int i = 0; i < LENGTH(alive); i++) MPI_Comm_dup(i ? alive[i - 1] : WORLD, &alive[i]);
    for (int i = 0; i < LENGTH(alive); i++) {
        if (i % 500 == 0) EXPECT_REACHES(alive[i], size, 0, 1);
        else MPI_Comm_free(&alive[i]);
    }
    return end();
}

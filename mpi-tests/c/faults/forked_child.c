// A rank is lost when it dies, though a child that it forked lives on and nobody may look into it. One whose child
// has ended is not.
// ranks: 3
// mpiexec: --keep-going
// only: shm
// limit: 30
#include "faults.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

int main(void) {
    begin();
    return_errors();
    prctl(PR_SET_DUMPABLE, 0);
    if (rank != 0 && fork() == 0) {
        for (int tries = 0; rank == 1 && tries < 6000 && access("noticed", F_OK) != 0; tries++) usleep(10000);
        _exit(0);
    }
    if (rank == 2) wait(NULL);
    lose(1);
    EXPECT_CLASS(MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    mkdir("noticed", 0700);
    if (rank == 2) usleep(500000);
    EXPECT(MPI_Sendrecv_replace(NULL, 0, MPI_INT, 2 - rank, 0, 2 - rank, 0, WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    return end_among(2);
}

// A rank that dies in the queue for a lock blocks nobody.
// ranks: 3
// halyard: needs --keep-going
// mpiexec: --keep-going
#include "rma.h"

int main(void) {
    begin();
    return_errors();
    struct window w = open_window(ALLOCATED, sizeof(int));
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
    MPI_Barrier(WORLD);
    if (rank == 2) ualarm(200000, 0), MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
    EXPECT_CLASS(MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    if (rank == 0) MPI_Win_unlock(0, w.win);
    for (int turn = 0; turn < 4; turn++) {
        EXPECT(MPI_Win_lock(turn % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, w.win), MPI_SUCCESS);
        EXPECT(MPI_Win_unlock(0, w.win), MPI_SUCCESS);
    }
    MPI_Sendrecv(NULL, 0, MPI_INT, !rank, 0, NULL, 0, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT_CLASS(MPI_Win_free(&w.win), MPIX_ERR_PROC_FAILED);
    free_window_memory(&w);
    if (rank == 0) puts("ok");
    MPI_Finalize();
    return 0;
}

// A rank that dies holding locks blocks nobody, and operations on it fail.
// ranks: 3
// halyard: needs --keep-going
// mpiexec: --keep-going
#include "rma.h"

#include <signal.h>

// The error may come from the operation or from the flush, and only once the death is noticed.
static void expect_loss(struct window *w) {
    long one = 1;
    int code = MPI_SUCCESS;
    MPI_Win_lock_all(0, w->win);
    while (code == MPI_SUCCESS) {
        code = MPI_Put(&one, 1, MPI_LONG, 2, w->start[2], 1, MPI_LONG, w->win);
        if (code == MPI_SUCCESS) code = MPI_Win_flush(2, w->win);
    }
    EXPECT_CLASS(code, MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_Fetch_and_op(&one, &one, MPI_LONG, 2, w->start[2], MPI_SUM, w->win), MPIX_ERR_PROC_FAILED);
    MPI_Win_unlock_all(w->win);
    EXPECT_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, w->win), MPIX_ERR_PROC_FAILED);
}

int main(void) {
    struct window windows[KINDS];
    long one = 1;
    begin();
    return_errors();
    EACH_KIND(kind) {
        windows[kind] = open_window(kind, sizeof(long));
        MPI_Win_set_errhandler(windows[kind].win, MPI_ERRORS_RETURN);
        if (rank == 2) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[kind].win);
        if (rank == 2) MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, windows[kind].win);
    }
    MPI_Barrier(WORLD);
    if (rank == 2) usleep(50000), raise(SIGKILL);
    EACH_KIND(kind) {
        struct window *w = &windows[kind];
        MPI_Group dead = group_of(2);
        for (int target = 0; target < 2; target++) {
            EXPECT(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w->win), MPI_SUCCESS);
            EXPECT(MPI_Accumulate(&one, 1, MPI_LONG, target, w->start[target], 1, MPI_LONG, MPI_SUM, w->win), MPI_SUCCESS);
            EXPECT(MPI_Win_unlock(target, w->win), MPI_SUCCESS);
        }
        expect_loss(w);
        MPI_Sendrecv(NULL, 0, MPI_INT, !rank, 0, NULL, 0, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        EXPECT(*(long *)w->base, 2);
        MPI_Win_post(dead, 0, w->win);
        EXPECT_CLASS(MPI_Win_wait(w->win), MPIX_ERR_PROC_FAILED);
        MPI_Win_start(dead, 0, w->win);
        EXPECT_CLASS(MPI_Win_complete(w->win), MPIX_ERR_PROC_FAILED);
        EXPECT_CLASS(MPI_Win_fence(0, w->win), MPIX_ERR_PROC_FAILED);
        EXPECT_CLASS(MPI_Win_free(&w->win), MPIX_ERR_PROC_FAILED);
        EXPECT_TRUE(w->win == MPI_WIN_NULL);
        MPI_Group_free(&dead);
    }
    MPI_Sendrecv(NULL, 0, MPI_INT, !rank, 0, NULL, 0, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    EACH_KIND(kind) free_window_memory(&windows[kind]);
    if (rank == 0) puts("ok");
    MPI_Finalize();
    return 0;
}

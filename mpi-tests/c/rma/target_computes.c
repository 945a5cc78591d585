// Passive-target operations complete while the target makes no MPI call at all.
// ranks: 2
// also: nocma
// halyard: the standard lets them wait for the target
#include "rma.h"

enum { VALUES = 40000, MESSAGES = 300, MESSAGE = 8000 };

static void work_on_target(struct window *w) {
    static long ones[VALUES], got[VALUES];
    MPI_Datatype spread = strided(500, 1, 2, MPI_LONG);
    MPI_Aint at = w->start[1] + sizeof(long);
    long old, three = 3, seven = 7;
    for (int i = 0; i < VALUES; i++) ones[i] = 1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
    MPI_Put(ones, 500, MPI_LONG, 1, at, 1, spread, w->win);
    MPI_Win_flush(1, w->win);
    MPI_Accumulate(ones, VALUES, MPI_LONG, 1, at, VALUES, MPI_LONG, MPI_SUM, w->win);
    MPI_Fetch_and_op(ones, &old, MPI_LONG, 1, at, MPI_SUM, w->win);
    MPI_Win_unlock(1, w->win);
    EXPECT(old, 2);
    MPI_Win_lock_all(0, w->win);
    MPI_Compare_and_swap(&seven, &three, &old, MPI_LONG, 1, at, w->win);
    MPI_Win_flush_all(w->win);
    MPI_Get(got, VALUES, MPI_LONG, 1, at, VALUES, MPI_LONG, w->win);
    MPI_Win_unlock_all(w->win);
    for (int i = 0; i < VALUES; i++) EXPECT(got[i], i == 0 ? 7 : i < 1000 && i % 2 == 0 ? 2 : 1);
    MPI_Type_free(&spread);
}

int main(void) {
    static char message[MESSAGE];
    begin();
    EACH_KIND(kind) {
        struct window w = open_window(kind, (VALUES + 1) * sizeof(long));
        volatile long *signal = w.base;
        MPI_Request sends[MESSAGES];
        long value = 1, old;
        // Rank 1 stays out of MPI until its first cell reads 2.
        if (rank == 0) {
            usleep(20000);
            // These fill the way to the target, and must not hold up what follows.
            for (int i = 0; i < MESSAGES; i++) MPI_Isend(message, MESSAGE, MPI_BYTE, 1, 0, WORLD, &sends[i]);
            MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w.win);
            MPI_Fetch_and_op(&value, &old, MPI_LONG, 1, w.start[1], MPI_SUM, w.win);
            MPI_Win_unlock(1, w.win);
            EXPECT(old, 0);
            work_on_target(&w);
            MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w.win);
            MPI_Accumulate(&value, 1, MPI_LONG, 1, w.start[1], 1, MPI_LONG, MPI_SUM, w.win);
            MPI_Win_unlock(1, w.win);
        }
        while (rank == 1 && *signal < 2) usleep(1000);
        for (int i = 0; i < MESSAGES; i++) {
            if (rank == 0) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
            else MPI_Recv(message, MESSAGE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        }
        // Back in MPI, the target must not repeat what was done for it.
        meet(&w);
        meet(&w);
        if (rank == 1) EXPECT_TRUE(signal[0] == 2 && signal[1] == 7 && signal[2] == 1);
        close_window(&w);
    }
    return end();
}

// Nobody is kept from a lock for ever by others who keep taking it, or by a writer that waits.
// ranks: 4
// halyard: the standard does not ask for fair locks
#include "rma.h"

enum { HOLD = 60000 };

static void take(struct window *w, int type, int all) {
    if (all) MPI_Win_lock_all(0, w->win);
    else MPI_Win_lock(type, 0, 0, w->win);
}

static int read_flag(struct window *w) {
    int flag;
    MPI_Fetch_and_op(NULL, &flag, MPI_INT, 0, w->start[0], MPI_NO_OP, w->win);
    MPI_Win_flush(0, w->win);
    return flag;
}

// The others hold the lock without a break until the last rank has had it.
static void outsider_gets_in(struct window *w, int others, int outsider, int hold, int value) {
    int all = others == MPI_LOCK_SHARED && rank == 1;
    MPI_Barrier(WORLD);
    usleep(rank * hold / (size - 1));
    if (rank == size - 1) {
        MPI_Win_lock(outsider, 0, 0, w->win);
        MPI_Accumulate(&value, 1, MPI_INT, 0, w->start[0], 1, MPI_INT, MPI_REPLACE, w->win);
        MPI_Win_unlock(0, w->win);
    }
    for (int flag = 0, turns = 0; rank < size - 1 && flag != value; turns++) {
        EXPECT_TRUE(turns < 200);
        take(w, others, all);
        flag = read_flag(w);
        if (flag != value) usleep(hold);
        if (all) MPI_Win_unlock_all(w->win);
        else MPI_Win_unlock(0, w->win);
    }
}

// Rank 1 reads until rank 2 has had many turns, while rank 3 waits to write.
static void readers_meet_despite_a_writer(struct window *w) {
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win), read_flag(w);
    MPI_Barrier(WORLD);
    if (rank == 3) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win), MPI_Win_unlock(0, w->win);
    if (rank == 2) {
        usleep(20000);
        for (int turn = 0; turn < 100; turn++) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win), MPI_Win_unlock(0, w->win);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    }
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE), MPI_Win_unlock(0, w->win);
}

int main(void) {
    begin();
    EACH_KIND(kind) {
        struct window w = open_window(kind, sizeof(int));
        outsider_gets_in(&w, MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE, HOLD, 1);
        outsider_gets_in(&w, MPI_LOCK_EXCLUSIVE, MPI_LOCK_EXCLUSIVE, HOLD / 6, 2);
        outsider_gets_in(&w, MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED, HOLD / 6, 3);
        readers_meet_despite_a_writer(&w);
        close_window(&w);
    }
    return end();
}

// Ranks compete for rank 0's memory. No update may be lost.
#include "rma.h"

enum { CELLS = 600 };

// Each round adds to the first cell in four ways, while its owner is in and out of MPI.
static inline void atomics_compete(struct window *w, int rounds) {
    static long ones[CELLS], old[CELLS];
    MPI_Datatype spread = strided(CELLS / 2, 1, 2, MPI_LONG);
    MPI_Aint at = w->start[0];
    long last = -1;
    for (int i = 0; i < CELLS; i++) ones[i] = 1;
    MPI_Win_lock_all(0, w->win);
    for (int round = 0; round < rounds; round++) {
        long seen, expected, next;
        MPI_Accumulate(ones, CELLS / 2, MPI_LONG, 0, at, 1, spread, MPI_SUM, w->win);
        MPI_Get_accumulate(ones, CELLS, MPI_LONG, old, CELLS, MPI_LONG, 0, at, CELLS, MPI_LONG, MPI_SUM, w->win);
        MPI_Fetch_and_op(ones, &seen, MPI_LONG, 0, at, MPI_SUM, w->win);
        MPI_Win_flush(0, w->win);
        EXPECT_TRUE(old[0] > last && seen > old[0]);
        do {
            expected = seen, next = seen + 1;
            MPI_Compare_and_swap(&next, &expected, &seen, MPI_LONG, 0, at, w->win);
            MPI_Win_flush(0, w->win);
        } while (seen != expected);
        last = next;
        if (rank == 0 && round % 8 == 0) usleep(2500);
    }
    MPI_Win_unlock_all(w->win);
    meet(w);
    for (int i = 0; i < CELLS && rank == 0; i++)
        EXPECT(((long *)w->base)[i], size * rounds * (i == 0 ? 4 : i % 2 ? 1 : 2));
    MPI_Type_free(&spread);
}

// Writers change two cells one after the other. Readers never see them differ.
static inline void locks_compete(struct window *w, int rounds) {
    MPI_Aint at = w->start[0] + CELLS * sizeof(long);
    for (int round = 0; round < 2 * rounds; round++) {
        long pair[2];
        int writes = (round + rank) % 2;
        MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, w->win);
        MPI_Get(pair, 2, MPI_LONG, 0, at, 2, MPI_LONG, w->win);
        MPI_Win_flush(0, w->win);
        EXPECT(pair[0], pair[1]);
        for (int i = 0; i < 2 && writes; i++) {
            pair[i]++;
            MPI_Put(&pair[i], 1, MPI_LONG, 0, at + i * sizeof(long), 1, MPI_LONG, w->win);
            MPI_Win_flush(0, w->win);
            if (round % 16 < 2) usleep(100);
        }
        MPI_Win_unlock(0, w->win);
    }
    meet(w);
    if (rank == 0) EXPECT(((long *)w->base)[CELLS], size * rounds);
}

static inline void compete(int rounds) {
    EACH_KIND(kind) {
        struct window w = open_window(kind, (CELLS + 2) * sizeof(long));
        atomics_compete(&w, rounds);
        locks_compete(&w, rounds);
        close_window(&w);
    }
}

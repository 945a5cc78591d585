// ranks: 2 5
// also: nocma
// Many small puts and gets travel together, and every call that completes operations completes them all.
#include "rma.h"

// More than fit one bundle. Neighbours in order lie far apart in the window.
enum { COUNT = 2500, SLOT = 24, SPREAD = 613 };
enum completion { FENCE, FLUSH, FLUSH_ALL, FLUSH_LOCAL, FLUSH_LOCAL_ALL, REQUEST, UNLOCK, COMPLETIONS };

static unsigned char local[COUNT][SLOT];

static int length(int i) { return 1 + i % SLOT; }
static MPI_Aint place(int i) { return (MPI_Aint)i * SPREAD % COUNT * SLOT; }

static void transfer(struct window *w, enum completion how, int count, int is_put) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (how == FENCE) MPI_Win_fence(0, w->win);
    else MPI_Win_lock(MPI_LOCK_SHARED, NEXT, 0, w->win);
    for (int i = 0; i < count; i++) {
        MPI_Aint at = w->start[NEXT] + place(i);
        if (is_put) MPI_Put(local[i], length(i), MPI_BYTE, NEXT, at, length(i), MPI_BYTE, w->win);
        else if (how != REQUEST || i < count - 1) MPI_Get(local[i], length(i), MPI_BYTE, NEXT, at, length(i), MPI_BYTE, w->win);
        else MPI_Rget(local[i], length(i), MPI_BYTE, NEXT, at, length(i), MPI_BYTE, w->win, &request);
    }
    if (how == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    if (how == FLUSH) MPI_Win_flush(NEXT, w->win);
    if (how == FLUSH_ALL) MPI_Win_flush_all(w->win);
    if (how == FLUSH_LOCAL) MPI_Win_flush_local(NEXT, w->win);
    if (how == FLUSH_LOCAL_ALL) MPI_Win_flush_local_all(w->win);
    if (how == UNLOCK) MPI_Win_unlock(NEXT, w->win);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void end_epoch(struct window *w, enum completion how) {
    if (how != FENCE && how != UNLOCK) MPI_Win_unlock(NEXT, w->win);
    meet(w);
}

static void put_and_get_back(struct window *w, enum completion how, int count, unsigned seed) {
    for (int i = 0; i < count; i++) fill(local[i], length(i), seed + i + rank);
    transfer(w, how, count, 1);
    if (how != REQUEST) memset(local, 0, sizeof local);
    end_epoch(w, how);
    for (int i = 0; i < count; i++) EXPECT_FILLED((char *)w->base + place(i), length(i), seed + i + PREVIOUS);

    memset(local, 0, sizeof local);
    transfer(w, how, count, 0);
    for (int i = how == REQUEST ? count - 1 : 0; i < count; i++) EXPECT_FILLED(local[i], length(i), seed + i + rank);
    end_epoch(w, how);
    MPI_Barrier(WORLD);
}

int main(void) {
    begin();
    const int counts[] = {3, 5, 40, COUNT};
    for (enum completion how = 0; how < COMPLETIONS; how++) {
        // Each window takes over the locks and counters of the last, which must start afresh.
        struct window w = open_window(CREATED, COUNT * SLOT);
        for (int i = 0; i < LENGTH(counts); i++) put_and_get_back(&w, how, counts[i], 100 * how + 7 * i);
        close_window(&w);
    }
    return end();
}

// Threads share a window: their atomic operations all count, and each reads back its own puts.
// ranks: 2
#include "rma.h"

#include <pthread.h>

enum { THREADS = 3, ROUNDS = 100 };
static struct window w;

static void *work(void *argument) {
    MPI_Aint counter = w.start[NEXT], own = counter + (1 + (intptr_t)argument) * sizeof(long);
    for (long round = 0, one = 1, old, got; round < ROUNDS; round++) {
        MPI_Accumulate(&one, 1, MPI_LONG, NEXT, counter, 1, MPI_LONG, MPI_SUM, w.win);
        MPI_Fetch_and_op(&one, &old, MPI_LONG, NEXT, counter, MPI_SUM, w.win);
        MPI_Put(&round, 1, MPI_LONG, NEXT, own, 1, MPI_LONG, w.win);
        MPI_Win_flush_all(w.win);
        MPI_Get(&got, 1, MPI_LONG, NEXT, own, 1, MPI_LONG, w.win);
        MPI_Win_flush(NEXT, w.win);
        EXPECT(got, round);
        EXPECT_TRUE(old > 2 * round);
    }
    return NULL;
}

int main(void) {
    begin_threads();
    EACH_KIND(kind) {
        pthread_t threads[THREADS];
        w = open_window(kind, (1 + THREADS) * sizeof(long));
        MPI_Win_lock_all(0, w.win);
        for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        MPI_Win_unlock_all(w.win);
        meet(&w);
        EXPECT(*(long *)w.base, 2 * THREADS * ROUNDS);
        close_window(&w);
    }
    return end();
}

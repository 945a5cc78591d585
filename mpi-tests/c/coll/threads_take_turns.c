// ranks: 3
// halyard: the standard forbids this, but osu_latency_mt does it
// Threads may overlap the same collective on one communicator.
#include "check.h"
#include <pthread.h>

static void *work(void *unused) {
    for (int i = 0; i < 50; i++) {
        int mine = rank + 1, sum = 0;
        MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        EXPECT(sum, size * (size + 1) / 2);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[3];
    begin_threads();
    for (int t = 0; t < LENGTH(threads); t++) EXPECT(pthread_create(&threads[t], NULL, work, NULL), 0);
    for (int t = 0; t < LENGTH(threads); t++) pthread_join(threads[t], NULL);
    return end();
}

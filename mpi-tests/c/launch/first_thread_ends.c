// A process lives on when its first thread ends, before MPI starts (rank 0) or after (the others). It then ends with
// its last thread, which no thread of the library may outlast.
// ranks: 3
// only: shm
// limit: 30
#include "first_thread.h"

static int ends_early;

static void *work(void *unused) {
    if (ends_early) pthread_join(first, NULL);
    begin();
    sem_post(&started);
    if (!ends_early) pthread_join(first, NULL);
    // Long enough for the others to check that this rank lives.
    if (rank == 1) usleep(500000);
    MPI_Bcast(&(int){0}, 1, MPI_INT, 1, WORLD);
    EXPECT(work_out(), size);
    end();
    return unused;
}

int main(void) {
    ends_early = atoi(getenv("PMI_RANK")) == 0;
    hand_over_to(work, !ends_early);
}

// ranks: 1 2
// halyard: other MPIs keep one thread level for the whole process
// A thread level covers its own session. Threads open theirs while the main thread is busy in MPI.
#include "session.h"

#include <stdatomic.h>

enum { BURST = 20, ROUNDS = 500 };
static atomic_int running = 3;

// Returns whether any rank asks for `more`.
static int exchange(MPI_Comm comm, int seed, int more) {
    int out[BURST], in[BURST], other = size - 1 - rank;
    MPI_Request requests[2 * BURST];
    for (int i = 0; i < BURST; i++) {
        out[i] = seed + i;
        MPI_Recv_init(in + i, 1, MPI_INT, other, 0, comm, requests + i);
        MPI_Send_init(out + i, 1, MPI_INT, other, 0, comm, requests + BURST + i);
    }
    MPI_Startall(2 * BURST, requests);
    MPI_Waitall(2 * BURST, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < BURST; i++) EXPECT(in[i], out[i]);
    for (int i = 0; i < 2 * BURST; i++) MPI_Request_free(requests + i);
    MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_MAX, comm);
    return more;
}

static void *work(void *level) {
    usleep(20000);
    Library library = open_library("mpi://WORLD", level, level);
    for (int round = 0; round < ROUNDS; round++) exchange(library.comm, round * (int)strlen(level), 0);
    close_library(library);
    running--;
    return NULL;
}

static void beside_main(int count, char **levels) {
    pthread_t threads[3];
    running = count;
    for (int i = 0; i < count; i++) pthread_create(threads + i, NULL, work, levels[i]);
    for (int round = 0; exchange(WORLD, -round, running); round++) continue;
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

int main(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    find_place();
    beside_main(2, (char *[]){"MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED"});
    beside_main(1, (char *[]){"MPI_THREAD_MULTIPLE"});
    return end();
}

// ranks: 3
// only: shm
// halyard: the standard lets any collective wait for every rank
// However busy a communicator is, a small nonblocking collective waits neither for earlier ones nor for ranks whose
// data it does not need.
#include "check.h"

enum { ROUNDS = 70 };

// Rank 1 starts its broadcast only after the root has finished its own.
static void a_root_finishes_alone(int round) {
    MPI_Request request;
    int word = rank == 0 ? round : -1;
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibcast(&word, 1, MPI_INT, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    EXPECT(word, round);
}

// Rank 2 enters the barrier only after the root has finished the broadcast behind it.
static void a_broadcast_passes_an_open_barrier(int round) {
    MPI_Request barrier, bcast;
    int word = rank == 0 ? round : -1;
    if (rank == 2) MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibarrier(WORLD, &barrier);
    MPI_Ibcast(&word, 1, MPI_INT, 0, WORLD, &bcast);
    MPI_Wait(&bcast, MPI_STATUS_IGNORE);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 2, 1, WORLD);
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
    EXPECT(word, round);
}

int main(void) {
    begin();
    for (int round = 0; round < ROUNDS; round++) a_root_finishes_alone(round);
    for (int round = 0; round < ROUNDS; round++) a_broadcast_passes_an_open_barrier(round);
    return end();
}

// ranks: 2
// A transfer goes on when its request, type and communicator are freed, while new objects reuse their memory.
#include "p2p.h"

static unsigned char data[2 * LARGE];

int main(void) {
    begin();
    for (int s = 0; s < LENGTH(SIZES); s++) {
        MPI_Comm comm;
        MPI_Datatype evens;
        MPI_Request request;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Type_vector(SIZES[s], 1, 2, MPI_BYTE, &evens);
        MPI_Type_commit(&evens);
        fill(data, 2 * SIZES[s], rank);
        if (rank == 0) MPI_Issend(data, 1, evens, 1, 0, comm, &request);
        else MPI_Irecv(data, 1, evens, 0, 0, comm, &request);
        MPI_Type_free(&evens);
        MPI_Comm_free(&comm);
        MPI_Type_vector(7, 2, 5, MPI_INT, &evens);
        MPI_Type_commit(&evens);
        if (rank == 0) MPI_Request_free(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        for (int i = 0; i < 2 * SIZES[s]; i++) EXPECT(data[i], filler(i, i % 2 ? rank : 0));
        MPI_Type_free(&evens);
    }

    // A freed receive keeps its place in the queue.
    int first = 0, second = 0;
    MPI_Request request;
    MPI_Irecv(&first, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Irecv(&second, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
    for (int value = 1; value <= 2; value++) MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(second, 2);
    EXPECT(first, 1);
    return end();
}

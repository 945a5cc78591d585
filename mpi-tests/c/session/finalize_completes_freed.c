// ranks: 2
// halyard: other MPIs do not wait for a freed receive
// MPI_Session_finalize completes its own freed transfers, and does not wait for the world's.
#include "session.h"

enum { BYTES = 1 << 20 };
static char data[BYTES], later[BYTES];

static void transfer(int is_sender_late) {
    MPI_Request request;
    Library library = open_library("mpi://WORLD", "library", "MPI_THREAD_SINGLE");
    if (rank == !is_sender_late) usleep(200000);
    if (rank == 0) fill(data, BYTES, 1), MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, library.comm, &request);
    else MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, library.comm, &request);
    MPI_Request_free(&request);
    close_library(library);
    if (rank == 1) EXPECT_FILLED(data, BYTES, 1);
    memset(data, 0, BYTES);
}

int main(void) {
    MPI_Request request;
    MPI_Comm freed;
    begin();
    MPI_Comm_dup(WORLD, &freed);
    if (rank == 0) {
        MPI_Isend(later, BYTES, MPI_BYTE, 1, 0, freed, &request);
        MPI_Request_free(&request), MPI_Comm_free(&freed);
    }
    transfer(0), MPI_Barrier(WORLD), transfer(1), MPI_Barrier(WORLD);
    if (rank == 1) MPI_Recv(later, BYTES, MPI_BYTE, 0, 0, freed, MPI_STATUS_IGNORE), MPI_Comm_free(&freed);
    return end();
}

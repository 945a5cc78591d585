// ranks: 2
// not: openmpi, which has no large-count calls
// The buffers of MPI 4.1: one per communicator, automatic ones, and flushing without detaching.
#include "p2p.h"

static unsigned char data[LARGE], space[LARGE + MPI_BSEND_OVERHEAD];

static void send(MPI_Comm comm, int seed) {
    fill(data, LARGE, seed);
    MPI_Bsend(data, LARGE, MPI_BYTE, 1, 0, comm);
}

static void receive(MPI_Comm comm, int seed) {
    MPI_Recv(data, LARGE, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    EXPECT_FILLED(data, LARGE, seed);
}

// The buffer holds one message, so each send needs the flush before it.
static void flushing_makes_room(MPI_Comm comm, int own) {
    for (int round = 0; round < 4; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == 1) {
            await(0);
            receive(comm, round);
            continue;
        }
        send(comm, round);
        if (round % 2) own ? MPI_Comm_iflush_buffer(comm, &request) : MPI_Buffer_iflush(&request);
        notify(1);
        if (round % 2) MPI_Wait(&request, MPI_STATUS_IGNORE);
        else own ? MPI_Comm_flush_buffer(comm) : MPI_Buffer_flush();
    }
}

static void an_automatic_buffer_holds_any_amount(MPI_Comm comm) {
    for (int seed = 0; rank == 0 && seed < 5; seed++) send(comm, seed);
    MPI_Barrier(WORLD);
    for (int seed = 0; rank == 1 && seed < 5; seed++) receive(comm, seed);
}

int main(void) {
    begin();
    MPI_Comm comm;
    MPI_Count wide_room;
    void *detached;
    int room;
    MPI_Comm_dup(WORLD, &comm);

    MPI_Buffer_attach(space, sizeof space);
    MPI_Buffer_flush();
    flushing_makes_room(comm, 0);
    // A communicator's buffer is preferred to the process's.
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    an_automatic_buffer_holds_any_amount(comm);
    MPI_Comm_detach_buffer(comm, &detached, &room);
    EXPECT_TRUE(detached == MPI_BUFFER_AUTOMATIC);
    MPI_Buffer_detach(&detached, &room);

    MPI_Comm_attach_buffer_c(comm, space, sizeof space);
    flushing_makes_room(comm, 1);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EXPECT_CLASS(MPI_Bsend(data, LARGE, MPI_BYTE, 1 - rank, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_detach_buffer_c(comm, &detached, &wide_room);
    EXPECT_TRUE(detached == space);
    EXPECT(wide_room, sizeof space);

    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    an_automatic_buffer_holds_any_amount(comm);
    MPI_Buffer_detach(&detached, &room);
    EXPECT_TRUE(detached == MPI_BUFFER_AUTOMATIC);
    MPI_Comm_free(&comm);
    return end();
}

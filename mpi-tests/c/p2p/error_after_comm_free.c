// ranks: 1
// halyard: other MPIs may give it to the handler of MPI_COMM_WORLD
// The error of a request goes to the handler of its communicator, even long after that was freed.
#include "p2p.h"

static int handled;

static void count_truncation(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    handled += class_of(*code) == MPI_ERR_TRUNCATE;
}

static void truncate_on_a_freed_communicator(MPI_Errhandler handler, int freed_since) {
    int out[2] = {1, 2}, in;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, comm, &request);
    MPI_Send(out, 2, MPI_INT, 0, 0, comm);
    MPI_Comm_free(&comm);
    for (int i = 0; i < freed_since; i++) {
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_free(&comm);
    }
    EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
}

int main(void) {
    MPI_Errhandler counting;
    begin();
    MPI_Comm_create_errhandler(count_truncation, &counting);
    truncate_on_a_freed_communicator(MPI_ERRORS_RETURN, 0);
    truncate_on_a_freed_communicator(counting, 300);
    EXPECT(handled, 1);
    MPI_Errhandler_free(&counting);
    return end();
}

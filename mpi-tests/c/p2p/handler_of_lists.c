// ranks: 1
// halyard: MPICH does not run the communicator's handler
// Where a call returns MPI_ERR_IN_STATUS, the error handler is given the code of the request that failed.
#include "p2p.h"

static int calls, given;

static void note(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    calls++, given = *code;
}

static void complete_a_truncation(MPI_Comm comm, int form, MPI_Status *statuses) {
    int in, count, indices[2], code;
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, comm, &requests[1]);
    MPI_Ssend((int[]){1, 2}, 2, MPI_INT, 0, 0, comm);
    calls = 0;
    if (form == 0) code = MPI_Waitall(2, requests, statuses);
    else if (form == 1) code = MPI_Testall(2, requests, &count, statuses);
    else if (form == 2) code = MPI_Waitsome(2, requests, &count, indices, statuses);
    else code = MPI_Testsome(2, requests, &count, indices, statuses);
    EXPECT(code, MPI_ERR_IN_STATUS);
    EXPECT(calls, 1);
    EXPECT_CLASS(given, MPI_ERR_TRUNCATE);
    if (statuses != MPI_STATUSES_IGNORE) EXPECT(given, statuses[form < 2].MPI_ERROR);
}

int main(void) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Status statuses[2];
    begin();
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    for (int form = 0; form < 4; form++) {
        complete_a_truncation(comm, form, statuses);
        complete_a_truncation(comm, form, MPI_STATUSES_IGNORE);
    }
    MPI_Comm_free(&comm);
    return end();
}

// ranks: 1
// halyard: MPICH drops the error in MPI_Grequest_complete
// The error of a generalized request's free function is that of whichever call ran the function.
#include "p2p.h"

static int frees;

static int query(void *extra, MPI_Status *status) {
    (void)extra, (void)status;
    return MPI_SUCCESS;
}

static int refuse(void *extra) {
    (void)extra;
    frees++;
    return MPI_ERR_IO;
}

static int cancel(void *extra, int complete) {
    (void)extra, (void)complete;
    return MPI_SUCCESS;
}

int main(void) {
    MPI_Request request, copy;
    begin();
    return_errors();
    for (int waits = 0; waits < 2; waits++) {
        MPI_Grequest_start(query, refuse, cancel, NULL, &request);
        EXPECT(MPI_Grequest_complete(request), MPI_SUCCESS);
        EXPECT_CLASS(waits ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Request_free(&request), MPI_ERR_IO);
    }
    MPI_Grequest_start(query, refuse, cancel, NULL, &request);
    copy = request;
    EXPECT(MPI_Request_free(&request), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    EXPECT_CLASS(MPI_Grequest_complete(copy), MPI_ERR_IO);
    EXPECT(frees, 3);
    return end();
}

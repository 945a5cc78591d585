// MPI_Comm_disconnect deletes attributes, and finishes transfers whose requests were freed.
// ranks: 2
#include "processes.h"

enum { BYTES = 1 << 20 };
static char data[BYTES];

static int count_deletion(MPI_Comm comm, int key, void *deletions, void *state) {
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

int main(void) {
    begin();
    MPI_Comm comm;
    MPI_Request request;
    int key, deletions = 0;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &key, NULL);
    MPI_Comm_set_attr(comm, key, &deletions);
    if (rank == 0) {
        fill(data, BYTES, 1);
        MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, comm, &request);
    } else {
        MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, comm, &request);
    }
    MPI_Request_free(&request);
    MPI_Comm_disconnect(&comm);
    EXPECT_FILLED(data, BYTES, 1);
    memset(data, 0, BYTES);
    EXPECT_TRUE(comm == MPI_COMM_NULL && deletions == 1);

    return_errors();
    EXPECT_CLASS(MPI_Comm_disconnect(&comm), MPI_ERR_COMM);
    return end();
}

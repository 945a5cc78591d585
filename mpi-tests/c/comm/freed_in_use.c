// ranks: 3
// A communicator, datatype, operation or error handler that is freed while in use lives until it is done.
#include "comms.h"

enum { COUNT = 50000 };
static int handled;

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    int bytes;
    MPI_Type_size(*type, &bytes);
    for (int i = 0; i < *count * bytes / 4; i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void count_error(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    handled += class_of(*code) == MPI_ERR_RANK;
}

static void requests_outlive_everything_they_were_given(void) {
    static int out[COUNT], in[COUNT], sums[COUNT];
    int previous = (rank + size - 1) % size;
    MPI_Comm comm, successor;
    MPI_Datatype two;
    MPI_Op op;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    for (int i = 0; i < COUNT; i++) out[i] = i + rank;
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Type_contiguous(2, MPI_INT, &two);
    MPI_Type_commit(&two);
    MPI_Op_create(add, 1, &op);
    MPI_Irecv(in, COUNT / 2, two, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[0]);
    MPI_Iallreduce(out, sums, COUNT / 2, two, op, comm, &requests[1]);
    MPI_Send_init(out, COUNT / 2, two, size - 1 - (rank + 1) % size, 4, comm, &requests[2]);
    MPI_Op_free(&op);
    MPI_Type_free(&two);
    MPI_Comm_free(&comm);
    // The wildcard receive must not take the messages of a communicator that is made next.
    MPI_Comm_dup(WORLD, &successor);
    EXPECT_REACHES(successor, size, 0, 1);
    MPI_Start(&requests[2]);
    MPI_Waitall(3, requests, statuses);
    MPI_Request_free(&requests[2]);
    EXPECT_STATUS(statuses[0], size - 1 - previous, 4, COUNT, MPI_INT);
    for (int i = 0; i < COUNT; i++) EXPECT_TRUE(in[i] == i + previous && sums[i] == 3 * i + 3);
}

static void children_outlive_their_parents(void) {
    MPI_Comm parent, child;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &parent);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_split(parent, 0, -rank, &child);
    MPI_Comm_free(&parent);
    MPI_Send(NULL, 0, MPI_INT, size, 0, child);
    EXPECT(handled, 1);
    EXPECT_REACHES(child, size, size - 1, -1);
}

int main(void) {
    begin();
    requests_outlive_everything_they_were_given();
    children_outlive_their_parents();
    return end();
}

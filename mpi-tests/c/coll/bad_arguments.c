// ranks: 2
// halyard: libraries differ in what they check, and in the class that they give it
// A bad argument to a collective is an error of the right class, after which the communicator still works.
#include "coll.h"

static int in[4], out[4], ones[2] = {1, 1}, places[2] = {0, 1}, negative[2] = {1, -1};

static void roots_counts_and_types(void) {
    MPI_Datatype uncommitted, nulls[2] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL}, ints[2] = {MPI_INT, MPI_INT};
    MPI_Request request;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    EXPECT_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    EXPECT_CLASS(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Bcast(in, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    EXPECT_CLASS(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    EXPECT_CLASS(MPI_Ireduce(in, out, 1, MPI_INT, MPI_SUM, MPI_PROC_NULL, WORLD, &request), MPI_ERR_ROOT);
    EXPECT_CLASS(MPI_Bcast(in, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Bcast(in, 1, uncommitted, 0, WORLD), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Bcast_init(in, 1, MPI_DATATYPE_NULL, 0, WORLD, MPI_INFO_NULL, &request), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Allreduce(in, out, -1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Allgather_c(in, 1, MPI_INT, out, INT64_MAX / 2, MPI_INT, WORLD), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Reduce_scatter_block_c(in, out, INT64_MAX, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Allgatherv(in, 1, MPI_INT, out, negative, places, MPI_INT, WORLD), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Allgatherv(in, 1, MPI_INT, out, NULL, places, MPI_INT, WORLD), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Alltoallv(in, ones, NULL, MPI_INT, out, ones, places, MPI_INT, WORLD), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Alltoallw(in, ones, places, ints, out, ones, places, nulls, WORLD), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    MPI_Type_free(&uncommitted);
}

static void buffers_and_operations(void) {
    int far[2] = {5000, 6000};
    EXPECT_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Allreduce(in, in, 2, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Allgatherv(in, 1, MPI_INT, NULL, ones, far, MPI_INT, WORLD), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_MAXLOC, WORLD), MPI_ERR_OP);
    EXPECT_CLASS(MPI_Scan(in, out, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
}

static void between_groups(void) {
    use_two_groups(1);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    EXPECT_CLASS(MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_COMM);
    EXPECT_CLASS(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Bcast(in, 1, MPI_INT, 1, comm), MPI_ERR_ROOT);
    MPI_Comm_free(&comm);
}

// The others may or may not hear of it, but none hangs, and the next collective is unharmed.
static void what_only_the_root_checks(void) {
    int class = class_of(MPI_Gather(in, 1, MPI_INT, out, -1, MPI_INT, 0, WORLD));
    if (rank == 0) EXPECT(class, MPI_ERR_COUNT);
    class = class_of(MPI_Reduce(in, NULL, 1, MPI_INT, MPI_SUM, 0, WORLD));
    if (rank == 0) EXPECT(class, MPI_ERR_BUFFER);
    class = class_of(MPI_Scatterv(in, negative, places, MPI_INT, out, 1, MPI_INT, 0, WORLD));
    EXPECT(class, rank == 0 ? MPI_ERR_COUNT : MPI_ERR_OTHER);
    class = class_of(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 0, WORLD));
    EXPECT(class, rank == 0 ? MPI_ERR_OTHER : MPI_ERR_BUFFER);
}

static void lengths_that_disagree(void) {
    int data[4] = {rank, rank, rank, rank};
    EXPECT_CLASS(MPI_Bcast(data, rank == 0 ? 4 : 2, MPI_INT, 0, WORLD), rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
    EXPECT(data[2], rank);
    int class = class_of(MPI_Gather(in, 1 + rank, MPI_INT, data, 1, MPI_INT, 0, WORLD));
    if (rank == 0) EXPECT(class, MPI_ERR_TRUNCATE);
    EXPECT(data[2], rank);
    EXPECT_TRUE(MPI_Allreduce(in, data, 1 + rank, MPI_INT, MPI_SUM, WORLD) != MPI_SUCCESS);
}

int main(void) {
    begin();
    return_errors();
    for (int pass = 0; pass < 2; pass++) {
        roots_counts_and_types();
        buffers_and_operations();
        between_groups();
        what_only_the_root_checks();
        lengths_that_disagree();
        for (int i = 0; i < 20; i++) {
            int sum = i;
            EXPECT(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
            EXPECT(sum, 2 * i);
        }
    }
    return end();
}

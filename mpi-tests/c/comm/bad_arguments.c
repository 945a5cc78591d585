// ranks: 2
// halyard: it reads Halyard's messages
// A bad argument to a communicator or topology call names the value, and leaves the communicator usable.
#include "comms.h"

static void ignore(MPI_File *file, int *code, ...) {
    (void)file, (void)code;
}

static void communicators(void) {
    int value;
    MPI_Errhandler for_files;
    MPI_Comm comm = WORLD, stale;
    MPI_Group everyone = range_of(WORLD, 0, 1, 1);
    EXPECT_REFUSED(MPI_Comm_rank(MPI_COMM_NULL, &value), MPI_ERR_COMM, "MPI_Comm_rank: the communicator is MPI_COMM_NULL");
    EXPECT_REFUSED(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG, rank ? "rank 1: MPI_Comm_size: size is a null" : "rank 0");
    EXPECT_REFUSED(MPI_Comm_free(&comm), MPI_ERR_COMM, "predefined");
    EXPECT_REFUSED(MPI_Comm_split(WORLD, -5, 0, &comm), MPI_ERR_ARG, "color -5");
    EXPECT_REFUSED(MPI_Comm_split_type(WORLD, 77, 0, MPI_INFO_NULL, &comm), MPI_ERR_ARG, "77");
    EXPECT_REFUSED(MPI_Comm_create(MPI_COMM_SELF, everyone, &comm), MPI_ERR_GROUP, "outside MPI_COMM_SELF");
    EXPECT_REFUSED(MPI_Comm_create_group(WORLD, everyone, -9, &comm), MPI_ERR_TAG, "-9");
    EXPECT_REFUSED(MPI_Comm_remote_size(WORLD, &value), MPI_ERR_COMM, "needs an intercommunicator");
    EXPECT_CLASS(MPI_Intercomm_merge(WORLD, 0, &comm), MPI_ERR_COMM);
    EXPECT_REFUSED(MPI_Intercomm_create(MPI_COMM_SELF, 3, WORLD, !rank, 0, &comm), MPI_ERR_RANK, "local leader 3");
    EXPECT_REFUSED(MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 6, 0, &comm), MPI_ERR_RANK, "remote leader 6");
    EXPECT_REFUSED(MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, rank, 0, &comm), MPI_ERR_GROUP, "overlap");
    EXPECT_REFUSED(MPI_Group_incl(everyone, 2, (int[]){1, 1}, &everyone), MPI_ERR_RANK, "rank 1 is listed twice");
    MPI_Comm_create(WORLD, everyone, &comm);
    MPI_File_create_errhandler(ignore, &for_files);
    EXPECT_REFUSED(MPI_Comm_set_errhandler(comm, for_files), MPI_ERR_ERRHANDLER, "made for files");
    stale = comm;
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    EXPECT_REFUSED(MPI_Comm_size(stale, &value), MPI_ERR_COMM, "freed");
    EXPECT_CLASS(MPI_Comm_size((MPI_Comm)everyone, &value), MPI_ERR_COMM);
    EXPECT_REACHES(comm, 2, 0, 1);
}

static void topologies(void) {
    int values[2] = {0, 4}, none[2] = {0, 0};
    MPI_Comm comm;
    EXPECT_REFUSED(MPI_Dims_create(6, 2, values), MPI_ERR_DIMS, "6 processes");
    EXPECT_REFUSED(MPI_Cart_create(WORLD, 2, (int[]){65536, 65536}, none, 0, &comm), MPI_ERR_ARG, "does not fit");
    EXPECT_REFUSED(MPI_Cart_create(WORLD, -1, values, none, 0, &comm), MPI_ERR_DIMS, "-1");
    EXPECT_REFUSED(MPI_Cartdim_get(WORLD, values), MPI_ERR_TOPOLOGY, "MPI_Cart_create");
    EXPECT_REFUSED(MPI_Graph_create(WORLD, 1, (int[]){1}, (int[]){8}, 0, &comm), MPI_ERR_ARG, "8");
    EXPECT_REFUSED(MPI_Dist_graph_create_adjacent(WORLD, 1, (int[]){2}, (int[]){1}, 0, none, none, MPI_INFO_NULL, 0, &comm),
                   MPI_ERR_RANK, "neighbour 2");
    MPI_Cart_create(WORLD, 1, &size, none, 0, &comm);
    EXPECT_REFUSED(MPI_Cart_rank(comm, (int[]){-1}, values), MPI_ERR_ARG, "coordinate -1");
    EXPECT_REFUSED(MPI_Cart_shift(comm, 1, 1, values, values + 1), MPI_ERR_ARG, "direction is 1");
    EXPECT_REFUSED(MPI_Cart_coords(comm, 2, 1, values), MPI_ERR_RANK, "rank 2");
    EXPECT_REACHES(comm, 2, 0, 1);
}

int main(void) {
    begin();
    return_errors();
    communicators();
    topologies();
    return end();
}

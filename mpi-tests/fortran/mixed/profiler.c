// The C part of profiler.F90.
#include "check.h"

static struct {
    int init, sendrecv, alltoallw, comm_size, type_commit;
} counts;

int MPI_Init(int *argc, char ***argv) {
    counts.init++;
    return PMPI_Init(argc, argv);
}

int MPI_Sendrecv(const void *sent, int send_count, MPI_Datatype send_type, int destination, int send_tag, void *got,
                 int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    counts.sendrecv++;
    EXPECT_TRUE(status == MPI_STATUS_IGNORE);
    return PMPI_Sendrecv(sent, send_count, send_type, destination, send_tag, got, count, type, source, tag, comm, status);
}

int MPI_Alltoallw(const void *sent, const int *send_counts, const int *send_places, const MPI_Datatype *send_types,
                  void *got, const int *lengths, const int *places, const MPI_Datatype *types, MPI_Comm comm) {
    counts.alltoallw++;
    return PMPI_Alltoallw(sent, send_counts, send_places, send_types, got, lengths, places, types, comm);
}

int MPI_Comm_size(MPI_Comm comm, int *count) {
    counts.comm_size++;
    return PMPI_Comm_size(comm, count);
}

int MPI_Type_commit(MPI_Datatype *type) {
    counts.type_commit++;
    return PMPI_Type_commit(type);
}

void get_counts_(int *out) { memcpy(out, &counts, sizeof counts); }

// A profiling library: counts the calls that it wraps, and prints the counts as MPI ends.
#include <mpi.h>
#include <stdio.h>

static int sends, receives, barriers, rank_queries;

int MPI_Send(const void *data, int count, MPI_Datatype type, int destination, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(data, count, type, destination, tag, comm);
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    receives++;
    return PMPI_Recv(data, count, type, source, tag, comm, status);
}

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Comm_rank(MPI_Comm comm, int *rank) {
    rank_queries++;
    return PMPI_Comm_rank(comm, rank);
}

int MPI_Finalize(void) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int code = PMPI_Finalize();
    printf("rank %d: %d sends, %d receives, %d barriers, %d rank queries\n", rank, sends, receives, barriers, rank_queries);
    return code;
}

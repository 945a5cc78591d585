// Rank 0 calls MPI_Send three times. Everything else here sends too, but not through that name.
#include "check.h"

int main(void) {
    static int out[100000], in[100000];
    MPI_Comm comm;
    begin();
    for (int count = 1; count <= LENGTH(out); count *= 300) {
        if (rank == 0) MPI_Send(out, count, MPI_INT, 1, 0, WORLD);
        else MPI_Recv(in, count, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0) MPI_Send_c(out, 1, MPI_INT, 1, 0, WORLD);
    else PMPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, !rank, 0, in, 1, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_split(WORLD, 0, 0, &comm);
    MPI_Allreduce(out, in, LENGTH(out), MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
    return end();
}

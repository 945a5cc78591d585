// Children that finalize early are not taken for lost while their parent waits on any source.
// ranks: 1
#include "processes.h"

int main(int argc, char **argv) {
    begin();
    MPI_Comm inter = parents();
    int value = 0;
    if (inter != MPI_COMM_NULL) {
        // Rank 1 only receives, rank 2 only sends, and rank 3 does neither.
        if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
        if (rank == 0) sleep(1);
        if (rank % 2 == 0) MPI_Send(&rank, 1, MPI_INT, 0, 0, inter);
        return end_child();
    }
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 4, NO_INFO, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 1, 0, inter);
    for (int count = 0; count < 2; count++) {
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, &status);
        EXPECT(value, status.MPI_SOURCE);
    }
    return end();
}

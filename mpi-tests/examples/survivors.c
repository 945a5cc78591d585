// Computes pi, and finishes although rank 1 is killed halfway through.
//
//     mpicc survivors.c -o survivors && mpiexec -n 4 --keep-going ./survivors
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

enum { ROUNDS = 20, STEPS = 100000 };

// This rank's share of one round of the integral of 4 / (1 + x * x) from 0 to 1.
static double share(int round, int rank, int size) {
    double width = 1.0 / ROUNDS / STEPS, sum = 0;
    for (int step = rank; step < STEPS; step += size) {
        double x = (round * STEPS + step + 0.5) * width;
        sum += 4 / (1 + x * x) * width;
    }
    return sum;
}

int main(int argc, char **argv) {
    MPI_Comm comm, survivors;
    int first_rank, rank, size;
    double pi = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &first_rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    for (int round = 0; round < ROUNDS;) {
        if (first_rank == 1 && round == ROUNDS / 2) raise(SIGKILL);
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        double sum = share(round, rank, size);
        int worked = MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, comm) == MPI_SUCCESS;
        // Others may still wait for this rank. Revoking ends their waits.
        if (!worked) MPIX_Comm_revoke(comm);
        // A collective can succeed on some ranks only, so all agree on whether the round counts.
        if (MPIX_Comm_agree(comm, &worked) == MPI_SUCCESS && worked) {
            pi += sum;
            round++;
        } else {
            MPIX_Comm_shrink(comm, &survivors);
            MPI_Comm_free(&comm);
            comm = survivors;
        }
    }

    if (rank == 0) printf("pi is %.9f, from %d ranks\n", pi, size);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}

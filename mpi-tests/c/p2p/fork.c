// ranks: 2
// also: nocma
// A child that scribbles on its copy of a buffer, runs a command or exits does not disturb its parent's transfers.
#include "p2p.h"
#include <sys/wait.h>

static void run_child(unsigned char *data, int round) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        memset(data, 0, LARGE);
        if (round % 2) execlp("true", "true", (char *)NULL);
        exit(0);
    }
    EXPECT(waitpid(child, &status, 0), child);
    EXPECT(status, 0);
}

int main(void) {
    begin();
    unsigned char *data = malloc(LARGE);
    for (int round = 0; round < 4; round++) {
        MPI_Request request;
        fill(data, LARGE, round + 100 * rank);
        if (rank == 0) MPI_Isend(data, LARGE, MPI_BYTE, 1, 0, WORLD, &request);
        else MPI_Irecv(data, LARGE, MPI_BYTE, 0, 0, WORLD, &request);
        run_child(data, round);
        EXPECT(system("exit 0"), 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_FILLED(data, LARGE, round);
    }
    free(data);
    return end();
}

// Usage: waiting connected|unconnected
// Rank 0 only waits for a message. Rank 1 prints its process id and stays outside MPI until it gets SIGUSR1.
// Rank 0 ends the job itself if the receive fails, so that the test hears the transport and not the launcher.
#include "check.h"

#include <signal.h>

int main(int argc, char **argv) {
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    begin();
    return_errors();
    EXPECT(argc, 2);
    int value = 42, signal;
    if (!strcmp(argv[1], "connected")) MPI_Sendrecv_replace(&value, 1, MPI_INT, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);

    printf(rank == 0 ? "receiver is %d\n" : "sender is %d\n", getpid());
    fflush(stdout);
    if (rank == 1 || !strcmp(argv[1], "unconnected")) sigwait(&go, &signal);
    if (rank == 1) {
        MPI_Send(&value, 1, MPI_INT, 0, 1, WORLD);
        return end();
    }
    int length, code = MPI_Recv(&value, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS) {
        char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(code, text, &length);
        printf("the receive failed: %s\n", text);
        fail();
    }
    return end();
}

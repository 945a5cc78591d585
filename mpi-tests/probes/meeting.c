// usage: meeting accept | meeting idle | meeting listen | meeting connect PORT [idle]
// Two jobs that were started apart meet at a port, whose name the first prints. An idle one never accepts.
// One that listens waits on any source, for a client that idles once it has connected.
#include "processes/processes.h"

int main(int argc, char **argv) {
    begin();
    char port[MPI_MAX_PORT_NAME];
    int is_client = strcmp(argv[1], "connect") == 0, others;
    MPI_Comm inter, merged;
    if (rank == 0) {
        if (!is_client) MPI_Open_port(NO_INFO, port);
        printf("port %s .\n", is_client ? argv[2] : port);
        fflush(stdout);
    }
    if (strcmp(argv[1], "idle") == 0) sleep(100);
    if (is_client) MPI_Comm_connect(argv[2], NO_INFO, 0, WORLD, &inter);
    else MPI_Comm_accept(port, NO_INFO, 0, WORLD, &inter);

    if (strcmp(argv[1], "listen") == 0 && rank == size - 1) {
        puts("listening");
        fflush(stdout);
        MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE);
    }
    if (strcmp(argv[1], "listen") == 0 || argc > 3) sleep(100);

    MPI_Allreduce(&size, &others, 1, MPI_INT, MPI_MAX, inter);
    talk_across(inter, others);
    MPI_Intercomm_merge(inter, is_client, &merged);
    talk_within(merged, size + others);
    MPI_Comm_disconnect(&merged);
    MPI_Comm_disconnect(&inter);
    talk_within(WORLD, size);
    return end();
}

// Groups connect through a port, and callers that come at once are accepted one by one.
// ranks: 2 4
#include "processes.h"

int main(void) {
    begin();
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm half, inter;
    int is_server = rank < size / 2, root = size / 2 - 1;
    if (rank == root) MPI_Open_port(NO_INFO, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, root, WORLD);

    MPI_Comm_split(WORLD, is_server, 0, &half);
    for (int round = 0; round < 2; round++) {
        const char *given = rank % (size / 2) == root ? port : NULL;
        (is_server ? MPI_Comm_accept : MPI_Comm_connect)(given, NO_INFO, root, half, &inter);
        talk_across(inter, size / 2);
        MPI_Comm_disconnect(&inter);
    }

    MPI_Barrier(WORLD);
    int callers = 0, caller = rank;
    for (int turn = 0; turn < (rank == root ? size - 1 : 1); turn++) {
        (rank == root ? MPI_Comm_accept : MPI_Comm_connect)(port, NO_INFO, 0, SELF, &inter);
        MPI_Bcast(&caller, 1, MPI_INT, rank == root ? 0 : MPI_ROOT, inter);
        callers |= 1 << caller;
        MPI_Comm_disconnect(&inter);
    }
    if (rank == root) {
        EXPECT(callers | 1 << root, (1 << size) - 1);
        MPI_Close_port(port);
    }
    return end();
}

// A job on one host listens on no network port, even as it spawns, except while it has an MPI port open.
// ranks: 2
// only: shm
// env: HALYARD_BTL=self,shm,tcp,verbs
#include "sockets.h"

int main(int argc, char **argv) {
    begin();
    struct sockaddr_storage addresses[MAX_SOCKETS];
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Comm_get_parent(&inter);
    int is_child = inter != MPI_COMM_NULL;
    if (!is_child) MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Barrier(inter);
    EXPECT(listeners(addresses), 0);
    MPI_Comm_disconnect(&inter);
    if (is_child) return MPI_Finalize();

    MPI_Open_port(MPI_INFO_NULL, port);
    EXPECT_TRUE(listeners(addresses) > 0);
    MPI_Close_port(port);
    EXPECT(listeners(addresses), 0);
    return end();
}

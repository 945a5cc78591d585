// A published name leads other ranks and spawned processes to a port, until it is withdrawn.
// ranks: 1 2
#include "processes.h"

#define SERVICE "ocean-model"

int main(int argc, char **argv) {
    begin();
    return_errors();
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    MPI_Comm family = parents(), inter;
    if (family != MPI_COMM_NULL) {
        EXPECT(MPI_Lookup_name(SERVICE, NO_INFO, found), MPI_SUCCESS);
        EXPECT(MPI_Comm_connect(found, NO_INFO, 0, WORLD, &inter), MPI_SUCCESS);
        talk_across(inter, atoi(argv[1]));
        MPI_Comm_disconnect(&inter);
        MPI_Comm_disconnect(&family);
        return end_child();
    }

    EXPECT_CLASS(MPI_Lookup_name(SERVICE, NO_INFO, found), MPI_ERR_NAME);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Open_port(NO_INFO, port);
        EXPECT(MPI_Publish_name(SERVICE, NO_INFO, port), MPI_SUCCESS);
    }
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    EXPECT(MPI_Lookup_name(SERVICE, NO_INFO, found), MPI_SUCCESS);
    EXPECT_TEXT(found, port);

    char *arguments[] = {size == 1 ? "1" : "2", NULL};
    EXPECT(MPI_Comm_spawn(argv[0], arguments, 1, NO_INFO, 0, WORLD, &family, MPI_ERRCODES_IGNORE), MPI_SUCCESS);
    EXPECT(MPI_Comm_accept(port, NO_INFO, 0, WORLD, &inter), MPI_SUCCESS);
    talk_across(inter, 1);
    MPI_Comm_disconnect(&inter);
    MPI_Comm_disconnect(&family);

    MPI_Barrier(WORLD);
    if (rank == 0) {
        EXPECT(MPI_Unpublish_name(SERVICE, NO_INFO, port), MPI_SUCCESS);
        MPI_Close_port(port);
    }
    MPI_Barrier(WORLD);
    EXPECT_CLASS(MPI_Lookup_name(SERVICE, NO_INFO, found), MPI_ERR_NAME);
    return end();
}

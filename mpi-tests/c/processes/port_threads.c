// A thread that waits at a port holds up no other thread, and closing the port ends its wait.
// ranks: 2
// halyard: the standard does not say what closing does to an accept
#include <pthread.h>

#include "processes.h"

static char port[MPI_MAX_PORT_NAME];

static void *serve(void *unused) {
    MPI_Comm inter;
    EXPECT(MPI_Comm_accept(port, NO_INFO, 0, SELF, &inter), MPI_SUCCESS);
    talk_across(inter, 1);
    MPI_Comm_disconnect(&inter);
    EXPECT_CLASS(MPI_Comm_accept(port, NO_INFO, 0, SELF, &inter), MPI_ERR_PORT);
    return unused;
}

int main(void) {
    begin_threads();
    return_errors();
    pthread_t server;
    if (rank == 0) {
        MPI_Open_port(NO_INFO, port);
        pthread_create(&server, NULL, serve, NULL);
    }
    talk_within(WORLD, 2);
    if (rank == 0) MPI_Send(port, sizeof port, MPI_CHAR, 1, 0, WORLD);
    if (rank == 1) {
        MPI_Comm inter;
        MPI_Recv(port, sizeof port, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
        EXPECT(MPI_Comm_connect(port, NO_INFO, 0, SELF, &inter), MPI_SUCCESS);
        talk_across(inter, 1);
        MPI_Comm_disconnect(&inter);
    }
    talk_within(WORLD, 2);
    if (rank == 0) {
        EXPECT(MPI_Close_port(port), MPI_SUCCESS);
        pthread_join(server, NULL);
    }
    return end();
}

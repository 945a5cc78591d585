// A wrong, closed or unanswered port is an error at every rank, and a caller that gave up is passed over.
// ranks: 3
// halyard: the standard leaves the time-out open
#include "processes.h"

int main(void) {
    begin();
    return_errors();
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm side, inter, world = WORLD;
    const char *wrong[] = {"", "nonsense", "halyard:", "halyard:AAAA", "tag#0$description#host$port#1$"};
    for (int i = 0; i < LENGTH(wrong); i++) {
        EXPECT_CLASS(MPI_Comm_connect(wrong[i], NO_INFO, 1, WORLD, &inter), MPI_ERR_PORT);
        EXPECT_CLASS(MPI_Comm_accept(wrong[i], NO_INFO, 1, WORLD, &inter), MPI_ERR_PORT);
        EXPECT_CLASS(MPI_Close_port(wrong[i]), MPI_ERR_PORT);
    }
    EXPECT_CLASS(MPI_Comm_connect(NULL, NO_INFO, 0, WORLD, &inter), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Open_port(NO_INFO, NULL), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Comm_disconnect(&world), MPI_ERR_COMM);

    MPI_Comm_split(WORLD, rank == 0, 0, &side);
    if (rank == 0) MPI_Open_port(NO_INFO, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    if (rank > 0) {
        EXPECT_CLASS(MPI_Comm_connect(port, info_with("timeout", "soon"), 0, side, &inter), MPI_ERR_INFO_VALUE);
        EXPECT_CLASS(MPI_Comm_connect(port, info_with("timeout", "0.1"), 0, side, &inter), MPI_ERR_PORT);
        EXPECT_CLASS(MPI_Comm_accept(port, NO_INFO, 0, side, &inter), MPI_ERR_PORT);
    }
    MPI_Barrier(WORLD);
    EXPECT((rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, NO_INFO, 0, side, &inter), MPI_SUCCESS);
    talk_across(inter, rank == 0 ? 2 : 1);
    MPI_Comm_disconnect(&inter);

    // The port closes under the first call, and is closed for the second.
    if (rank == 0) {
        usleep(100000);
        EXPECT(MPI_Close_port(port), MPI_SUCCESS);
        EXPECT_CLASS(MPI_Close_port(port), MPI_ERR_PORT);
    }
    for (int call = 0; call < 2 && rank > 0; call++) {
        EXPECT_CLASS(MPI_Comm_connect(port, NO_INFO, 1, side, &inter), MPI_ERR_PORT);
        EXPECT_TRUE(inter == MPI_COMM_NULL);
    }
    return end();
}

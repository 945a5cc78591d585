// MPI_Comm_join refuses what is no socket, and one whose other end is closed or is not joining.
// ranks: 1
// only: shm
#include <sys/socket.h>

#include "processes.h"

int main(void) {
    begin();
    return_errors();
    MPI_Comm inter;
    int ends[2];
    EXPECT_CLASS(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
    EXPECT(pipe(ends), 0);
    EXPECT_CLASS(MPI_Comm_join(ends[1], &inter), MPI_ERR_ARG);

    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    EXPECT(write(ends[1], "Hi\n", 3), 3);
    EXPECT_CLASS(MPI_Comm_join(ends[0], &inter), MPI_ERR_OTHER);

    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    shutdown(ends[1], SHUT_WR);
    EXPECT_CLASS(MPI_Comm_join(ends[0], &inter), MPI_ERR_OTHER);
    EXPECT_TRUE(inter == MPI_COMM_NULL);
    return end();
}

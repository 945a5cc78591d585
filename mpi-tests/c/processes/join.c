// Two processes join over their own socket, and find it quiet afterwards.
// ranks: 2
#include <arpa/inet.h>

#include "processes.h"

// A loopback connection to rank 0 of the communicator's other side.
static int connect_across(MPI_Comm comm, int other, int listens) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (listens) {
        EXPECT(bind(fd, (struct sockaddr *)&address, length) || listen(fd, 1), 0);
        getsockname(fd, (struct sockaddr *)&address, &length);
        MPI_Ssend(&address, length, MPI_BYTE, other, 0, comm);
        return accept(fd, NULL, NULL);
    }
    MPI_Recv(&address, length, MPI_BYTE, other, 0, comm, MPI_STATUS_IGNORE);
    EXPECT(connect(fd, (struct sockaddr *)&address, length), 0);
    return fd;
}

static void join(int fd) {
    MPI_Comm inter;
    char got = 0;
    MPI_Comm_join(fd, &inter);
    EXPECT(write(fd, "!", 1), 1);
    EXPECT(read(fd, &got, 1), 1);
    EXPECT(got, '!');
    close(fd);
    talk_across(inter, 1);
    MPI_Comm_disconnect(&inter);
}

int main(int argc, char **argv) {
    begin();
    MPI_Comm family = parents();
    int is_child = family != MPI_COMM_NULL;
    if (!is_child) {
        join(connect_across(WORLD, 1 - rank, rank == 0));
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, NO_INFO, 0, SELF, &family, MPI_ERRCODES_IGNORE);
    }
    join(connect_across(family, 0, is_child));
    MPI_Comm_disconnect(&family);
    return is_child ? end_child() : end();
}

// Sends to another job that were freed or buffered still arrive when their sender goes straight to MPI_Finalize,
// however late they are received.
// ranks: 1
#include "processes.h"

enum { LARGE = 1 << 20 };
static unsigned char data[LARGE], space[LARGE + MPI_BSEND_OVERHEAD];

int main(int argc, char **argv) {
    begin();
    MPI_Comm inter = parents();
    if (inter != MPI_COMM_NULL) {
        MPI_Request request;
        fill(data, LARGE, 1);
        MPI_Buffer_attach(space, sizeof space);
        MPI_Bsend(data, LARGE, MPI_BYTE, 0, 0, inter);
        MPI_Isend(data, LARGE, MPI_BYTE, 0, 1, inter, &request);
        MPI_Request_free(&request);
        return end_child();
    }
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, NO_INFO, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    sleep(1);
    for (int tag = 0; tag < 2; tag++) {
        memset(data, 0, LARGE);
        MPI_Recv(data, LARGE, MPI_BYTE, 0, tag, inter, MPI_STATUS_IGNORE);
        EXPECT_FILLED(data, LARGE, 1);
    }
    return end();
}

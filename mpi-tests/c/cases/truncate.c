// ranks: 2
// also: nocma
// A message longer than its receive gives MPI_ERR_TRUNCATE, writes nothing past the buffer, and leaves later
// messages intact.
#include "check.h"

enum { MAX = 1 << 18 };
static int data[MAX];

static void run(void) {
    static const int lengths[] = {4, 600, 6000, MAX};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int k = 0; k < 4; k++)
        for (int style = 0; style < 3; style++) {
            int n = lengths[k], room = n / 2, next = rank == 0 ? 10 * k + style : -1, code, class, index;
            for (int i = 0; i < n; i++) data[i] = rank == 0 ? i : -1;
            if (rank == 0) {
                MPI_Send(data, n, MPI_INT, 1, 3, WORLD);
                EXPECT(MPI_Send(&next, 1, MPI_INT, 1, 3, WORLD), MPI_SUCCESS);
                continue;
            }
            MPI_Request request;
            MPI_Status status;
            if (style == 0) {
                code = MPI_Recv(data, room, MPI_INT, 0, 3, WORLD, &status);
            } else if (style == 1) {
                MPI_Irecv(data, room, MPI_INT, 0, 3, WORLD, &request);
                code = MPI_Waitany(1, &request, &index, &status);
            } else {
                MPI_Irecv(data, room, MPI_INT, 0, 3, WORLD, &request);
                MPI_Error_class(MPI_Waitall(1, &request, &status), &class);
                EXPECT(class, MPI_ERR_IN_STATUS);
                code = status.MPI_ERROR;
            }
            MPI_Error_class(code, &class);
            EXPECT(class, MPI_ERR_TRUNCATE);
            for (int i = room; i < n; i++) EXPECT(data[i], -1);
            EXPECT(MPI_Recv(&next, 1, MPI_INT, 0, 3, WORLD, &status), MPI_SUCCESS);
            EXPECT(next, 10 * k + style);
        }
}

int main(void) {
    begin();
    EXPECT(size, 2);
    run();
    return end();
}

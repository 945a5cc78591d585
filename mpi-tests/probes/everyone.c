// Every rank exchanges a short and a long message with every other. Rank 0 prints how many ranks and hosts took part.
// With an argument it goes on for that many seconds, so that a test can break something meanwhile.
#include "check.h"

enum { LONGEST = 200000 };

static void exchange_with_all(int bytes) {
    static char out[LONGEST], in[LONGEST];
    for (int step = 1; step < size; step++) {
        int to = (rank + step) % size, from = (rank + size - step) % size;
        fill(out, bytes, rank * size + to);
        MPI_Sendrecv(out, bytes, MPI_BYTE, to, 0, in, bytes, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
        EXPECT_FILLED(in, bytes, from * size + rank);
    }
}

static int count_hosts(void) {
    MPI_Comm host;
    int place, hosts;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place);
    MPI_Comm_free(&host);
    int is_first = place == 0;
    MPI_Allreduce(&is_first, &hosts, 1, MPI_INT, MPI_SUM, WORLD);
    return hosts;
}

int main(int argc, char **argv) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    begin();
    exchange_with_all(8);
    if (size <= 16) exchange_with_all(LONGEST);
    int hosts = count_hosts();
    MPI_Get_library_version(library, &length);
    // Not flushed: the line must show at once all the same.
    if (rank == 0) printf("%d ranks on %d hosts with %.7s\n", size, hosts, library);
    for (int tenths = argc > 1 ? 10 * atoi(argv[1]) : 0; tenths > 0; tenths--) {
        usleep(100000);
        exchange_with_all(8);
    }
    return end();
}

// ranks: 2
// halyard: the standard leaves sizes that differ undefined
// A partitioned send of another size than its receive is an error at the receiver, in every round. It completes the
// sender, and writes nothing past the buffer.
#include "p2p.h"

enum { PARTS = 4, EACH = 300000 };
static unsigned char data[PARTS * EACH + 1];

static void transfer(int sent, int expected, int class) {
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(data, PARTS, sent, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, PARTS, expected, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        memset(data, rank == 0, sizeof data);
        MPI_Start(&request);
        for (int part = PARTS - 1; rank == 0 && part >= 0; part--) MPI_Pready(part, request);
        EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), rank == 0 ? MPI_SUCCESS : class);
        if (rank == 1) EXPECT_TRUE(!memchr(data + PARTS * expected, 1, sizeof data - PARTS * expected));
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&request);
}

static void a_partition_that_never_comes_is_an_error(void) {
    MPI_Request request;
    int arrived = 0, code = MPI_SUCCESS;
    if (rank == 0) MPI_Psend_init(data, PARTS - 1, 8, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, PARTS, 8, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, PARTS - 2, request);
    while (rank == 1 && !arrived && code == MPI_SUCCESS) code = MPI_Parrived(request, PARTS - 1, &arrived);
    EXPECT(arrived, 0);
    EXPECT_CLASS(code, rank == 0 ? MPI_SUCCESS : MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), rank == 0 ? MPI_SUCCESS : MPI_ERR_COUNT);
    MPI_Request_free(&request);
}

int main(void) {
    begin();
    return_errors();
    transfer(EACH, EACH / 2, MPI_ERR_TRUNCATE);
    transfer(8, 4, MPI_ERR_TRUNCATE);
    transfer(8, 0, MPI_ERR_TRUNCATE);
    transfer(EACH / 2, EACH, MPI_ERR_COUNT);
    transfer(0, 8, MPI_ERR_COUNT);
    a_partition_that_never_comes_is_an_error();
    return end();
}

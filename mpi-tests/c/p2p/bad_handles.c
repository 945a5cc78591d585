// ranks: 1
// halyard: other MPIs crash on some of these, as the standard allows
// A handle that was freed or never made, and a size that overflows, raise errors instead of touching memory.
#include "p2p.h"

static void stale_and_wild_requests(void) {
    int value = 0;
    MPI_Request request, stale, wild;
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &request);
    stale = request;
    MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    memset(&wild, 0x5a, sizeof wild);
    MPI_Request bad[] = {stale, wild};
    for (int i = 0; i < LENGTH(bad); i++) {
        EXPECT_CLASS(MPI_Wait(&bad[i], MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        EXPECT_CLASS(MPI_Test(&bad[i], &value, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        EXPECT_CLASS(MPI_Waitany(1, &bad[i], &value, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        EXPECT_TRUE(MPI_Waitall(1, &bad[i], MPI_STATUSES_IGNORE) != MPI_SUCCESS);
        EXPECT_CLASS(MPI_Cancel(&bad[i]), MPI_ERR_REQUEST);
        EXPECT_CLASS(MPI_Request_free(&bad[i]), MPI_ERR_REQUEST);
    }
}

static void a_message_is_received_once(void) {
    int value;
    MPI_Message message, stale;
    MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
    stale = message;
    EXPECT_CLASS(MPI_Mrecv(&value, -1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
    EXPECT(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EXPECT_TRUE(MPI_Mrecv(&value, 1, MPI_INT, &stale, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

static void partitions_are_checked(void) {
    int out[2] = {1, 2}, in[2], arrived;
    MPI_Request requests[2];
    EXPECT_TRUE(MPI_Psend_init(out, -1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, requests) != MPI_SUCCESS);
    EXPECT_CLASS(MPI_Precv_init(in, 2, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, requests), MPI_ERR_RANK);
    MPI_Psend_init(out, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    EXPECT_CLASS(MPI_Pready(0, requests[0]), MPI_ERR_REQUEST);
    MPI_Startall(2, requests);
    EXPECT_CLASS(MPI_Pready(0, requests[1]), MPI_ERR_REQUEST);
    EXPECT_TRUE(MPI_Pready(2, requests[0]) != MPI_SUCCESS);
    EXPECT_TRUE(MPI_Parrived(requests[1], -1, &arrived) != MPI_SUCCESS);
    EXPECT(MPI_Pready_range(0, 1, requests[0]), MPI_SUCCESS);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(in[1], 2);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

int main(void) {
    begin();
    return_errors();
    stale_and_wild_requests();
    a_message_is_received_once();
    partitions_are_checked();
    EXPECT_CLASS(MPI_Send_c(&rank, INT64_MAX / 2, MPI_DOUBLE, 0, 0, WORLD), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Free_mem(&rank), MPI_ERR_BASE);
    return end();
}

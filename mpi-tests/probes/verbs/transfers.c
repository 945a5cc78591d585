// Usage: transfers plain|persistent|alloc_mem|INFO_KEY BYTES COUNT
// Rank 0 sends COUNT messages to rank 1 from one buffer to one buffer, with fresh data at both ends of each.
#include "check.h"

int main(int argc, char **argv) {
    begin();
    EXPECT(argc, 4);
    int persistent = !strcmp(argv[1], "persistent"), alloc_mem = !strcmp(argv[1], "alloc_mem");
    int bytes = atoi(argv[2]), count = atoi(argv[3]);
    if (!strncmp(argv[1], "halyard_", 8)) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, argv[1], "true");
        MPI_Comm_set_info(WORLD, info);
        MPI_Info_free(&info);
    }
    char *buffer = NULL;
    if (alloc_mem) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &buffer);
    else buffer = malloc(bytes);
    memset(buffer, 0, bytes);
    if (rank == 0) fill(buffer, bytes, 0);

    MPI_Request request;
    if (persistent && rank == 0) MPI_Send_init(buffer, bytes, MPI_BYTE, 1, 0, WORLD, &request);
    if (persistent && rank == 1) MPI_Recv_init(buffer, bytes, MPI_BYTE, 0, 0, WORLD, &request);
    for (int i = 0; i < count; i++) {
        if (rank == 0) buffer[0] = buffer[bytes - 1] = (char)i;
        if (persistent) MPI_Start(&request);
        else if (rank == 0) MPI_Isend(buffer, bytes, MPI_BYTE, 1, 0, WORLD, &request);
        else MPI_Irecv(buffer, bytes, MPI_BYTE, 0, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_TRUE(buffer[0] == (char)i && buffer[bytes - 1] == (char)i);
    }
    buffer[0] = filler(0, 0);
    EXPECT_FILLED(buffer, bytes - 1, 0);

    if (persistent) MPI_Request_free(&request);
    if (alloc_mem) MPI_Free_mem(buffer);
    int status = end();
    // A kept registration may outlast its transfers, and the memory must outlast that.
    if (!alloc_mem) free(buffer);
    return status;
}

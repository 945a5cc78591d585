// The library's descriptors never take the numbers of standard streams that the program has closed, before MPI_Init
// (rank 1) or after (rank 2).
// ranks: 3
// halyard: finds its rank in PMI_RANK
#include "workout.h"

#include <fcntl.h>

static void close_streams_on(int silent) {
    for (int stream = 0; stream < 3 && atoi(getenv("PMI_RANK")) == silent; stream++) close(stream);
}

int main(void) {
    char *memory;
    MPI_Win win;
    close_streams_on(1);
    begin();
    close_streams_on(2);
    MPI_Alloc_mem(4096, MPI_INFO_NULL, &memory);
    fill(memory, 4096, rank);
    MPI_Win_create(memory, 4096, 1, MPI_INFO_NULL, WORLD, &win);
    work_out();
    for (int stream = 0; stream < 3 && rank != 0; stream++) EXPECT(fcntl(stream, F_GETFD), -1);
    if (rank != 0) puts("Nobody reads this."), fflush(stdout);
    EXPECT_FILLED(memory, 4096, rank);
    MPI_Win_free(&win);
    MPI_Free_mem(memory);
    return end();
}

// ranks: 2
// also: nocma
// Memory that is released and obtained again at the same address carries its new contents, and a finished
// send no longer reads its buffer.
#include "check.h"
#include <sys/mman.h>

enum { N = 1 << 19, BYTES = N * sizeof(int) };

static void transfer(int *data, int round) {
    if (rank == round / 2 % 2) {
        for (int i = 0; i < N; i++) data[i] = i ^ (round + 1) << 20;
        MPI_Send(data, N, MPI_INT, 1 - rank, 0, WORLD);
        memset(data, 0xee, BYTES);
    } else {
        MPI_Recv(data, N, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < N; i++) EXPECT(data[i], i ^ (round + 1) << 20);
    }
}

static void run(void) {
    int *data = NULL;
    for (int round = 0; round < 12; round++) {
        int replace = round % 3 == 1;
        if (data && !replace) munmap(data, BYTES);
        data = mmap(data, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (replace ? MAP_FIXED : 0), -1, 0);
        EXPECT(data != MAP_FAILED, 1);
        transfer(data, round);
    }
    munmap(data, BYTES);
    for (int round = 12; round < 20; round++) {
        data = malloc(BYTES);
        transfer(data, round);
        free(data);
    }
}

int main(void) {
    begin();
    EXPECT(size, 2);
    run();
    return end();
}

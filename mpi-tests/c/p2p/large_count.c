// ranks: 2
// not: openmpi, which has no large-count calls
// limit: 300
// A count past 32 bits is sent, probed and received whole.
#include "p2p.h"
#include <sys/mman.h>

enum { TILE = 8 << 20, TILES = 513 };

// The same few megabytes are mapped again and again, so that 4 GiB of addresses cost little memory. Only the last
// tile has pages of its own.
static unsigned char *tiled(void) {
    int access = PROT_READ | PROT_WRITE, file = memfd_create("tile", 0);
    unsigned char *data = mmap(NULL, (size_t)TILE * TILES, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT_TRUE(data != MAP_FAILED && ftruncate(file, TILE) == 0);
    for (size_t i = 0; i < TILES - 1; i++)
        EXPECT_TRUE(mmap(data + i * TILE, TILE, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
    return data;
}

int main(void) {
    begin();
    unsigned char *data = tiled(), *last = data + (size_t)TILE * (TILES - 1);
    MPI_Count bytes = (MPI_Count)TILE * TILES - 5, counted;
    MPI_Status status;
    if (rank == 0) {
        fill(data, TILE, 1);
        fill(last, TILE, 2);
        MPI_Send_c(data, bytes, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Probe(0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &counted);
        EXPECT(counted, bytes);
        MPI_Recv_c(data, bytes + 5, MPI_BYTE, 0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &counted);
        EXPECT(counted, bytes);
        EXPECT_STATUS(status, 0, 0, MPI_UNDEFINED, MPI_BYTE);
        EXPECT_FILLED(data, TILE, 1);
        EXPECT_FILLED(last, TILE - 5, 2);
        EXPECT(last[TILE - 5], 0);
    }
    return end();
}

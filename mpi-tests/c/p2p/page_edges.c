// ranks: 2
// also: nocma
// No transfer reads or writes past either end of its buffer, and a send never writes to its own.
#include "p2p.h"
#include <sys/mman.h>

int main(void) {
    begin();
    size_t page = sysconf(_SC_PAGESIZE), span = (LARGE / page + 1) * page;
    unsigned char *region = mmap(NULL, span + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT_TRUE(region != MAP_FAILED);
    unsigned char *usable = region + page;
    for (int n = 0; n < 140 + LENGTH(SIZES); n++)
        for (int at_end = 0; at_end < 2; at_end++) {
            int bytes = n < 140 ? n : SIZES[n - 140];
            unsigned char *data = at_end ? usable + span - bytes : usable;
            EXPECT(mprotect(usable, span, PROT_READ | PROT_WRITE), 0);
            if (rank == 0) {
                fill(data, bytes, n);
                EXPECT(mprotect(usable, span, PROT_READ), 0);
                MPI_Send(data, bytes, MPI_BYTE, 1, 0, WORLD);
            } else {
                MPI_Recv(data, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
                EXPECT_FILLED(data, bytes, n);
            }
        }
    return end();
}

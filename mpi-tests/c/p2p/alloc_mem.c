// ranks: 2
// also: nocma
// Memory from MPI_Alloc_mem is aligned, distinct, usable at any offset, and holds new data once it is reused.
#include "p2p.h"

enum { BLOCKS = 3000 };

static void transfers_use_any_part_of_a_block(int bytes, int round) {
    unsigned char *block;
    MPI_Alloc_mem(2 * bytes + 3, MPI_INFO_NULL, &block);
    unsigned char *out = block + 1, *in = block + bytes + 3;
    fill(out, bytes, 2 * round + rank);
    MPI_Sendrecv(out, bytes, MPI_BYTE, 1 - rank, 0, in, bytes, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT_FILLED(in, bytes, 2 * round + 1 - rank);
    MPI_Free_mem(block);
}

// More blocks than a process usually has descriptors.
static void many_blocks_do_not_overlap(void) {
    static unsigned char *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        MPI_Alloc_mem(i, MPI_INFO_NULL, &blocks[i]);
        if (i >= 16) EXPECT((uintptr_t)blocks[i] % 16, 0);
        fill(blocks[i], i, i);
    }
    for (int i = 0; i < BLOCKS; i++) {
        EXPECT_FILLED(blocks[i], i, i);
        EXPECT(MPI_Free_mem(blocks[i]), MPI_SUCCESS);
    }
}

static void a_stricter_alignment_can_be_asked_for(void) {
    void *block;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(100, info, &block);
    EXPECT((uintptr_t)block % 65536, 0);
    MPI_Free_mem(block);
    MPI_Info_free(&info);
}

int main(void) {
    begin();
    for (int round = 0; round < 3 * LENGTH(SIZES); round++) transfers_use_any_part_of_a_block(SIZES[round / 3], round);
    many_blocks_do_not_overlap();
    a_stricter_alignment_can_be_asked_for();
    void *block;
    return_errors();
    EXPECT_CLASS(MPI_Alloc_mem((MPI_Aint)1 << 60, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
    return end();
}

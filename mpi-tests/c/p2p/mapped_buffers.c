// A peer maps a buffer from MPI_Alloc_mem, and never takes later memory at the same address for it.
// ranks: 2
// only: shm nocma
#include "p2p.h"

#include <stdatomic.h>
#include <sys/mman.h>

// So large that the block has an arena to itself, which goes when the block is freed.
enum { LONE_BLOCK = 80 << 20 };

static unsigned char *allocated(MPI_Aint bytes) {
    unsigned char *block;
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
    return block;
}

static void send_each_way_and_exchange(unsigned char *out, unsigned char *in) {
    static unsigned seed;
    for (int silent = 0; silent < 3; silent++, seed += 2) {
        int to = rank == silent ? MPI_PROC_NULL : 1 - rank, from = 1 - rank == silent ? MPI_PROC_NULL : 1 - rank;
        fill(out, LARGE, seed + rank);
        in[LARGE] = 0x5a;
        MPI_Sendrecv(out, LARGE, MPI_BYTE, to, 0, in, LARGE + 1, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
        if (from != MPI_PROC_NULL) EXPECT_FILLED(in, LARGE, seed + from);
        EXPECT(in[LARGE], 0x5a);
    }
}

static void either_buffer_may_be_mapped(void) {
    unsigned char *outs[] = {allocated(LARGE + 1) + 1, malloc(LARGE)};
    unsigned char *ins[] = {allocated(LARGE + 4) + 3, malloc(LARGE + 1)};
    for (int i = 0; i < 4; i++) send_each_way_and_exchange(outs[i / 2], ins[i % 2]);
    MPI_Free_mem(outs[0] - 1), MPI_Free_mem(ins[0] - 3);
    free(outs[1]), free(ins[1]);
}

static void an_address_may_come_to_name_other_memory(void) {
    for (int round = 0; round < 3; round++) {
        unsigned char *block = allocated(LONE_BLOCK);
        send_each_way_and_exchange(block, block + LARGE);
        MPI_Free_mem(block);
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        EXPECT_TRUE(mmap(block, LONE_BLOCK, PROT_READ | PROT_WRITE, flags, -1, 0) == block);
        send_each_way_and_exchange(block, block + LARGE);
        munmap(block, LONE_BLOCK);
    }
}

// Without CMA, only a mapping lets the receive end while its sender is outside MPI.
static void a_receive_needs_no_help(void) {
    atomic_int *received;
    MPI_Win window;
    MPI_Win_allocate_shared(rank == 0 ? sizeof *received : 0, 1, MPI_INFO_NULL, WORLD, &received, &window);
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, &received);
    if (rank == 0) *received = 0;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Request request;
        unsigned char *block = allocated(LARGE);
        fill(block, LARGE, 7);
        MPI_Isend(block, LARGE, MPI_BYTE, 1, 0, WORLD, &request);
        while (!*received) usleep(1000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Free_mem(block);
    } else {
        EXPECT_MESSAGE(0, 0, LARGE, 7);
        *received = 1;
    }
    MPI_Win_free(&window);
}

int main(void) {
    begin();
    either_buffer_may_be_mapped();
    an_address_may_come_to_name_other_memory();
    a_receive_needs_no_help();
    return end();
}

// Uses every kind of memory that the ranks of a host share, for tests that make that hard.
#include "check.h"

enum { WORKOUT_BYTES = 1 << 20 };

static inline void pass_messages(void) {
    static char out[WORKOUT_BYTES], in[WORKOUT_BYTES];
    for (int bytes = 8; bytes <= WORKOUT_BYTES; bytes *= bytes < 1024 ? 2048 : 64)
        for (int step = 1; step < size; step++) {
            int to = (rank + step) % size, from = (rank + size - step) % size;
            fill(out, bytes, rank * size + to);
            MPI_Sendrecv(out, bytes, MPI_BYTE, to, 0, in, bytes, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
            EXPECT_FILLED(in, bytes, from * size + rank);
        }
    for (int round = 0, sum; round < 100; round++) {
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        EXPECT(sum, round * size);
    }
}

// Returns how many ranks share memory with this one.
static inline int share_a_window(void) {
    MPI_Comm host;
    MPI_Win win;
    MPI_Aint bytes;
    int place, count, unit;
    char *memory;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place);
    MPI_Comm_size(host, &count);
    MPI_Win_allocate_shared(WORKOUT_BYTES, 1, MPI_INFO_NULL, host, &memory, &win);
    fill(memory, WORKOUT_BYTES, place);
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, (place + 1) % count, &bytes, &unit, &memory);
    EXPECT_FILLED(memory, WORKOUT_BYTES, (place + 1) % count);
    MPI_Win_free(&win);
    MPI_Comm_free(&host);
    return count;
}

// Rank 0 gets from the others and puts to them while they wait outside MPI for what it puts last.
static inline void reach_absent_targets(char *memory) {
    static char copy[WORKOUT_BYTES];
    MPI_Win win;
    fill(memory, WORKOUT_BYTES, rank);
    memory[WORKOUT_BYTES] = 0;
    MPI_Win_create(memory, WORKOUT_BYTES + 1, 1, MPI_INFO_NULL, WORLD, &win);
    for (int target = 1; target < size && rank == 0; target++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Get(copy, WORKOUT_BYTES, MPI_BYTE, target, 0, WORKOUT_BYTES, MPI_BYTE, win);
        MPI_Win_flush(target, win);
        EXPECT_FILLED(copy, WORKOUT_BYTES, target);
        MPI_Put("!", 1, MPI_BYTE, target, WORKOUT_BYTES, 1, MPI_BYTE, win);
        MPI_Win_unlock(target, win);
    }
    while (rank != 0 && !((volatile char *)memory)[WORKOUT_BYTES]) usleep(1000);
    MPI_Win_free(&win);
}

// Returns how many ranks share memory with this one.
static inline int work_out(void) {
    static char plain[WORKOUT_BYTES + 1];
    char *allocated;
    pass_messages();
    reach_absent_targets(plain);
    MPI_Alloc_mem(WORKOUT_BYTES + 1, MPI_INFO_NULL, &allocated);
    reach_absent_targets(allocated);
    MPI_Free_mem(allocated);
    return share_a_window();
}

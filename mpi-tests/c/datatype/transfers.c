// ranks: 2
// also: nocma
// Any layout can be sent to any other of the same signature, at sizes that are cut into pieces inside an element,
// with both types freed while the message is on its way.
#include "types.h"

enum { LAYOUTS = 7, GAP = -1 };

// Where a layout of `n` ints, a multiple of 6, keeps the one numbered `i`.
static int place(int layout, int n, int i) {
    switch (layout) {
    case 0: return i;
    case 1: return i + 3;
    case 2: return 2 * i;
    case 3: return i / 3 * 5 + i % 3;
    case 4: return n - 1 - i;
    case 5: return i % 6 * (n / 6) + i / 6;
    default: return i / 3 * 4 + (i % 3 + 3) % 4;
    }
}

static MPI_Datatype describe(int layout, int n, int *count, int *origin) {
    MPI_Datatype type;
    *count = 1, *origin = 0;
    switch (layout) {
    case 0: return contiguous(n, MPI_INT);
    case 1: MPI_Type_create_indexed_block(1, 2, (int[]){3}, MPI_INT, &type); *count = n / 2; return type;
    case 2: *count = n; return resized(MPI_INT, 0, 8);
    case 3: return vector(n / 3, 3, 5, MPI_INT);
    case 4: *origin = n - 1; return vector(n, 1, -1, MPI_INT);
    case 5: *count = n / 6; return resized(vector(6, 1, n / 6, MPI_INT), 0, 4);
    default: *count = n / 3; return pair(MPI_INT, 12, contiguous(2, MPI_INT), 0);
    }
}

static void transfer(int layout, int n, int *memory) {
    int count, origin, gaps = 0;
    MPI_Request request;
    MPI_Datatype type = committed(describe(layout, n, &count, &origin));
    for (int i = 0; i < 2 * n; i++) memory[i] = GAP;
    for (int i = 0; rank == 0 && i < n; i++) memory[place(layout, n, i)] = i;
    if (rank == 0) MPI_Isend(memory + origin, count, type, 1, 0, WORLD, &request);
    else MPI_Irecv(memory + origin, count, type, 0, 0, WORLD, &request);
    MPI_Type_free(&type);
    type = committed(vector(2, 1, 9, MPI_CHAR));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    for (int i = 0; i < n; i++) EXPECT(memory[place(layout, n, i)], i);
    for (int i = 0; i < 2 * n; i++) gaps += memory[i] == GAP;
    EXPECT(gaps, n);
}

static void pairs_keep_their_padding(void) {
    enum { PAIRS = 20705 };
    static struct { short value, padding; int index; } pairs[PAIRS];
    for (int i = 0; i < PAIRS; i++) pairs[i].padding = rank, pairs[i].value = pairs[i].index = rank ? 0 : i;
    if (rank == 0) MPI_Send(pairs, PAIRS, MPI_SHORT_INT, 1, 0, WORLD);
    else MPI_Recv(pairs, PAIRS, MPI_SHORT_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < PAIRS; i++) EXPECT_TRUE(pairs[i].value == i && pairs[i].index == i && pairs[i].padding == rank);
}

int main(void) {
    static const int lengths[] = {6, 2046, 8202, 100002};
    static int memory[2 * 100002];
    begin();
    for (int i = 0; i < LENGTH(lengths); i++)
        for (int from = 0; from < LAYOUTS; from++)
            for (int to = 0; to < LAYOUTS; to++) transfer(rank ? to : from, lengths[i], memory);
    pairs_keep_their_padding();
    return end();
}

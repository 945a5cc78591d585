// ranks: 2
// A buffered send completes with no receiver, in exactly the room that the standard's formula gives and at any
// alignment. The room is used again, and detaching waits for delivery.
#include "p2p.h"

enum { N = LENGTH(SIZES), GUARD = 64 };
static unsigned char out[LARGE];

static void sends_fit_the_room_the_standard_gives(int offset) {
    if (rank == 1) {
        await(0);
        for (int s = N - 1; s >= 0; s--) EXPECT_MESSAGE(0, s, SIZES[s], s + offset);
        return;
    }
    int room = 0, detached_room;
    for (int s = 0, packed; s < N; s++) {
        MPI_Pack_size(SIZES[s], MPI_BYTE, WORLD, &packed);
        room += packed + MPI_BSEND_OVERHEAD;
    }
    unsigned char *block = filled(offset + room + GUARD, 0), *space = block + offset;
    void *detached;
    fill(space + room, GUARD, 1);
    MPI_Buffer_attach(space, room);
    for (int s = 0; s < N; s++) {
        MPI_Request request = MPI_REQUEST_NULL;
        fill(out, SIZES[s], s + offset);
        if ((s + offset) % 2) MPI_Bsend(out, SIZES[s], MPI_BYTE, 1, s, WORLD);
        else MPI_Ibsend(out, SIZES[s], MPI_BYTE, 1, s, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    notify(1);
    MPI_Buffer_detach(&detached, &detached_room);
    EXPECT_TRUE(detached == space);
    EXPECT(detached_room, room);
    EXPECT_FILLED(block, offset, 0);
    EXPECT_FILLED(space + room, GUARD, 1);
    memset(space, 0, room);
    free(block);
}

// Two messages are on their way at a time, so the room wraps round again and again.
static void room_is_used_again(void) {
    enum { BYTES = 70001, ROUNDS = 30 };
    static unsigned char space[3 * (BYTES + MPI_BSEND_OVERHEAD)];
    MPI_Request request;
    MPI_Count room;
    void *detached;
    MPI_Buffer_attach_c(space, sizeof space);
    MPI_Bsend_init(out, BYTES, MPI_BYTE, 1 - rank, 0, WORLD, &request);
    for (int round = 0; round <= ROUNDS; round++) {
        fill(out, BYTES, round);
        if (round < ROUNDS) MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (round > 0) EXPECT_MESSAGE(1 - rank, 0, BYTES, round - 1);
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&request);
    int small;
    if (HAS_LARGE_COUNTS) MPI_Buffer_detach_c(&detached, &room);
    else MPI_Buffer_detach(&detached, &small), room = small;
    EXPECT(room, sizeof space);
}

static void a_send_that_does_not_fit_is_refused(void) {
    static unsigned char space[1000 + MPI_BSEND_OVERHEAD];
    void *detached;
    int room;
    EXPECT_CLASS(MPI_Bsend(out, 100000, MPI_BYTE, 1 - rank, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Buffer_attach(space, sizeof space);
    EXPECT_TRUE(MPI_Buffer_attach(out, 5000) != MPI_SUCCESS);
    EXPECT_CLASS(MPI_Bsend(out, 100000, MPI_BYTE, 1 - rank, 0, WORLD), MPI_ERR_BUFFER);
    fill(out, 1000, 3);
    EXPECT(MPI_Bsend(out, 1000, MPI_BYTE, 1 - rank, 0, WORLD), MPI_SUCCESS);
    EXPECT_MESSAGE(1 - rank, 0, 1000, 3);
    MPI_Buffer_detach(&detached, &room);
}

int main(void) {
    begin();
    for (int offset = 0; offset < 8; offset += 3) sends_fit_the_room_the_standard_gives(offset);
    room_is_used_again();
    return_errors();
    a_send_that_does_not_fit_is_refused();
    return end();
}

// ranks: 2 5 11
// halyard: the other libraries give wrong data on some rank counts
// A receive may have more room than the block that is sent to it. The standard forbids that, but programs do it.
#include "coll.h"

enum { SENT = 3, MAX_ROOM = 1000 };

static int out[MAX_RANKS * MAX_ROOM], in[MAX_RANKS * MAX_ROOM];

static void prepare(void) {
    for (int i = 0; i < LENGTH(in); i++) out[i] = value(0, rank, 0, i), in[i] = UNTOUCHED;
}

static void expect_block(const int *block, int room, int from, int first, int count) {
    for (int i = 0; i < room; i++) EXPECT(block[i], i < count ? value(0, from, 0, first + i) : UNTOUCHED);
}

static void with_room(int room) {
    int root = turn % size, counts[MAX_RANKS], rooms[MAX_RANKS], places[MAX_RANKS];
    for (int i = 0; i < size; i++) counts[i] = 1 + i % SENT, rooms[i] = room, places[i] = i * room;

    // Small blocks reach many ranks in bundles, which a rank cannot take apart without their length.
    if (size <= 8 || room == MAX_ROOM) {
        prepare();
        IN_FORM(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, out, SENT, MPI_INT, in, room, MPI_INT, root, WORLD);
        expect_block(in, room, root, rank * SENT, SENT);
    }

    prepare();
    IN_FORM(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, out, counts, places, MPI_INT, in, room, MPI_INT, root, WORLD);
    expect_block(in, room, root, rank * room, counts[rank]);

    prepare();
    IN_FORM(MPI_Gather, MPI_Igather, MPI_Gather_init, out, SENT, MPI_INT, in, room, MPI_INT, root, WORLD);
    for (int i = 0; rank == root && i < size; i++) expect_block(in + i * room, room, i, 0, SENT);

    prepare();
    IN_FORM(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, out, counts[rank], MPI_INT, in, rooms, places, MPI_INT, root, WORLD);
    for (int i = 0; rank == root && i < size; i++) expect_block(in + i * room, room, i, 0, counts[i]);

    // One rank fills its room, and one sends nothing.
    counts[0] = room, counts[size - 1] = turn % 2;
    prepare();
    IN_FORM(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, out, counts[rank], MPI_INT, in, room, MPI_INT, WORLD);
    for (int i = 0; i < size; i++) expect_block(in + i * room, room, i, 0, counts[i]);

    prepare();
    IN_FORM(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, out, counts[rank], MPI_INT, in, rooms, places, MPI_INT, WORLD);
    for (int i = 0; i < size; i++) expect_block(in + i * room, room, i, 0, counts[i]);
}

int main(void) {
    const int rooms[] = {SENT + 1, 8, MAX_ROOM};
    begin();
    in_every_form(with_room, rooms, LENGTH(rooms));
    return end();
}

// Each collective that moves data, on `comm`, with blocks of up to `n` pairs.
#include "coll.h"

// Some turns have no gaps anywhere, and the others a layout for each rank and buffer.
static int layout(int buffer) { return turn % 3 == 0 ? 0 : turn + rank + buffer * (turn / 2); }

static void bcast(int n) {
    Root root = pick_root();
    Data data = make_regular(1, n, layout(0));
    if (root.is_me) write_block(&data, 0, 0);
    RUN(MPI_Bcast, MPI_Ibcast, PLAIN(data), root.argument, comm);
    if (root.is_me || root.serves_me) TAKE_BLOCK(data, 0, root.is_me ? side : far_side, root.rank, 0);
    RELEASE(data);
}

// A block for each peer, regular or each as long as that peer's own.
static Data make_all(int n, int is_regular) {
    int pairs[MAX_RANKS];
    for (int p = 0; p < peers; p++) pairs[p] = is_regular ? n : varied(n, p);
    return make_blocks(peers, pairs, is_regular, layout(1));
}

static Data make_own(int n, int is_regular) { return make_regular(1, is_regular ? n : varied(n, me), layout(0)); }

// What a rank does not use is null, so that a check of it fails.
#define IF(is_used, argument, otherwise) ((is_used) ? (argument) : (otherwise))
#define TYPE_IF(is_used, data) IF(is_used, data.type, MPI_DATATYPE_NULL)
#define OWN(is_used)                                                                                                   \
    IF(is_used, own.base, is_inter ? NULL : MPI_IN_PLACE), IF(is_used, own.counts[0], 0), TYPE_IF(is_used, own)
#define ALL(is_used) IF(is_used, all.base, NULL), IF(is_used, all.counts[0], 0), TYPE_IF(is_used, all)
#define ALL_VARYING(is_used)                                                                                           \
    IF(is_used, all.base, NULL), IF(is_used, COUNTS(all), NULL), IF(is_used, PLACES(all), NULL), TYPE_IF(is_used, all)

static void gather(int n, int is_regular, int in_place) {
    Root root = pick_root();
    Data own = make_own(n, is_regular), all = make_all(n, is_regular);
    int sends = root.serves_me && !(in_place && root.is_me);
    write_block(&own, 0, 0);
    if (in_place && root.is_me) write_block(&all, me, 0);
    if (is_regular) RUN(MPI_Gather, MPI_Igather, OWN(sends), ALL(root.is_me), root.argument, comm);
    else RUN(MPI_Gatherv, MPI_Igatherv, OWN(sends), ALL_VARYING(root.is_me), root.argument, comm);
    for (int p = 0; root.is_me && p < peers; p++) TAKE_BLOCK(all, p, far_side, p, 0);
    TAKE_BLOCK(own, 0, side, me, 0);
    RELEASE(own), RELEASE(all);
}

static void scatter(int n, int is_regular, int in_place) {
    Root root = pick_root();
    Data own = make_own(n, is_regular), all = make_all(n, is_regular);
    int receives = root.serves_me && !(in_place && root.is_me);
    for (int p = 0; p < peers; p++) write_block(&all, p, p);
    if (is_regular) RUN(MPI_Scatter, MPI_Iscatter, ALL(root.is_me), OWN(receives), root.argument, comm);
    else RUN(MPI_Scatterv, MPI_Iscatterv, ALL_VARYING(root.is_me), OWN(receives), root.argument, comm);
    if (receives) TAKE_BLOCK(own, 0, far_side, root.rank, me);
    for (int p = 0; p < peers; p++) TAKE_BLOCK(all, p, side, me, p);
    RELEASE(own), RELEASE(all);
}

static void allgather(int n, int is_regular, int in_place) {
    Data own = make_own(n, is_regular), all = make_all(n, is_regular);
    write_block(&own, 0, 0);
    if (in_place) write_block(&all, me, 0);
    if (is_regular) RUN(MPI_Allgather, MPI_Iallgather, OWN(!in_place), PLAIN(all), comm);
    else RUN(MPI_Allgatherv, MPI_Iallgatherv, OWN(!in_place), VARYING(all), comm);
    for (int p = 0; p < peers; p++) TAKE_BLOCK(all, p, far_side, p, 0);
    TAKE_BLOCK(own, 0, side, me, 0);
    RELEASE(own), RELEASE(all);
}

enum { REGULAR, V, W };

static void alltoall(int n, int style, int in_place) {
    int sent[MAX_RANKS], received[MAX_RANKS], skew = in_place ? 1 : 2;
    for (int p = 0; p < peers; p++) {
        sent[p] = style == REGULAR ? n : varied(n, me + skew * p);
        received[p] = style == REGULAR ? n : varied(n, p + skew * me);
    }
    Data out = make_blocks(peers, sent, style == REGULAR, layout(0));
    Data in = make_blocks(peers, received, style == REGULAR, layout(1));
    for (int p = 0; p < peers; p++) write_block(&out, p, p);
    for (int p = 0; in_place && p < peers; p++) write_block(&in, p, p);
    Data given = in_place ? (Data){.base = MPI_IN_PLACE, .type = MPI_DATATYPE_NULL} : out;
    if (style == REGULAR) RUN(MPI_Alltoall, MPI_Ialltoall, PLAIN(given), PLAIN(in), comm);
    if (style == V) RUN(MPI_Alltoallv, MPI_Ialltoallv, VARYING(given), VARYING(in), comm);
    if (style == W) RUN(MPI_Alltoallw, MPI_Ialltoallw, MIXED(given), MIXED(in), comm);
    for (int p = 0; p < peers; p++) TAKE_BLOCK(in, p, far_side, p, me);
    for (int p = 0; p < peers; p++) TAKE_BLOCK(out, p, side, me, p);
    RELEASE(out), RELEASE(in);
}

static void every_movement(int n) {
    bcast(n);
    for (int in_place = 0; in_place <= !is_inter; in_place++) {
        for (int is_regular = 0; is_regular < 2; is_regular++) {
            gather(n, is_regular, in_place);
            scatter(n, is_regular, in_place);
            allgather(n, is_regular, in_place);
        }
        for (int style = 0; style < 3; style++) alltoall(n, style, in_place);
    }
}

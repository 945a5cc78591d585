// ranks: 1 2 4 6
// Neighbourhood collectives fill each block from its neighbour: on grids whose two sides are one process or
// none, on graphs, and on distributed graphs with doubled edges, loops, open ends and ranks that only receive.
#include "coll.h"

// The neighbours, and for each source the index that this process has among that one's destinations.
static int in_degree, out_degree, sources[MAX_RANKS], destinations[MAX_RANKS], their_index[MAX_RANKS];

enum { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW };

static int length(int n, int call, int from, int index) {
    return call == ALLGATHER || call == ALLTOALL ? n : varied(n, from + (call == ALLGATHERV ? 0 : 2 * index));
}

static void exchange(int n, int call) {
    int gathers = call < ALLTOALL, is_regular = call == ALLGATHER || call == ALLTOALL;
    int sent[MAX_RANKS] = {0}, received[MAX_RANKS] = {0}, blocks = gathers ? 1 : out_degree;
    for (int i = 0; i < blocks; i++) sent[i] = length(n, call, me, i);
    for (int i = 0; i < in_degree; i++) received[i] = length(n, call, sources[i] < 0 ? 0 : sources[i], their_index[i]);
    Data out = make_blocks(blocks, sent, is_regular || gathers, turn + me);
    Data in = make_blocks(in_degree, received, is_regular, turn / 2 + me);
    for (int i = 0; i < blocks; i++) write_block(&out, i, i);
    if (call == ALLGATHER) RUN(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, PLAIN(out), PLAIN(in), comm);
    if (call == ALLGATHERV) RUN(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, PLAIN(out), VARYING(in), comm);
    if (call == ALLTOALL) RUN(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, PLAIN(out), PLAIN(in), comm);
    if (call == ALLTOALLV) RUN(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, VARYING(out), VARYING(in), comm);
    if (call == ALLTOALLW)
        RUN(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out.base, COUNTS(out), out.wide_offsets, out.types,
            in.base, COUNTS(in), in.wide_offsets, in.types, comm);
    for (int i = 0; i < in_degree; i++)
        if (sources[i] != MPI_PROC_NULL) TAKE_BLOCK(in, i, 0, sources[i], gathers ? 0 : their_index[i]);
    for (int i = 0; i < blocks; i++) TAKE_BLOCK(out, i, 0, me, i);
    RELEASE(out), RELEASE(in);
}

static void every_exchange(int n) {
    for (int call = ALLGATHER; call <= ALLTOALLW; call++) exchange(n, call);
}

static void check(MPI_Comm shaped) {
    const int sizes[] = {1, 0, 30, 4500};
    use(shaped);
    in_every_form(every_exchange, sizes, LENGTH(sizes));
    MPI_Comm_free(&shaped);
}

static void grid(int is_periodic) {
    int dims[2] = {0, 0}, periods[2] = {is_periodic, 1};
    MPI_Comm shaped;
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(WORLD, 2, dims, periods, 0, &shaped);
    in_degree = out_degree = 4;
    for (int axis = 0; axis < 2; axis++) MPI_Cart_shift(shaped, axis, 1, &sources[2 * axis], &sources[2 * axis + 1]);
    for (int i = 0; i < 4; i++) their_index[i] = i ^ 1;
    check(shaped);
}

// Rank 0 is the hub.
static void star(void) {
    int index[MAX_RANKS], edges[2 * MAX_RANKS] = {0};
    MPI_Comm shaped;
    for (int p = 0; p < size; p++) index[p] = size - 1 + p;
    for (int p = 1; p < size; p++) edges[p - 1] = p;
    MPI_Graph_create(WORLD, size, index, edges, 0, &shaped);
    in_degree = out_degree = rank == 0 ? size - 1 : 1;
    for (int i = 0; i < in_degree; i++) sources[i] = rank == 0 ? i + 1 : 0, their_index[i] = rank == 0 ? 0 : rank - 1;
    check(shaped);
}

// Each rank but the last sends to the next, to itself, and to the next again.
static void row(void) {
    MPI_Comm shaped;
    in_degree = 0, out_degree = rank + 1 < size ? 3 : 0;
    destinations[0] = destinations[2] = rank + 1, destinations[1] = rank;
    for (int i = 0; i < 3; i++)
        if (i == 1 ? out_degree > 0 : rank > 0) sources[in_degree] = rank - (i != 1), their_index[in_degree++] = i;
    MPI_Dist_graph_create_adjacent(WORLD, in_degree, sources, MPI_UNWEIGHTED, out_degree, destinations, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &shaped);
    check(shaped);
}

// A line whose two ends have MPI_PROC_NULL for a neighbour.
static void open_line(void) {
    int listed[2][2];
    MPI_Comm shaped;
    in_degree = out_degree = 2;
    sources[0] = destinations[0] = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    sources[1] = destinations[1] = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    their_index[0] = 1, their_index[1] = 0;
    MPI_Dist_graph_create_adjacent(WORLD, 2, sources, MPI_UNWEIGHTED, 2, destinations, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                   &shaped);
    MPI_Dist_graph_neighbors(shaped, 2, listed[0], MPI_UNWEIGHTED, 2, listed[1], MPI_UNWEIGHTED);
    for (int i = 0; i < 2; i++) EXPECT_TRUE(listed[0][i] == sources[i] && listed[1][i] == destinations[i]);
    check(shaped);
}

int main(void) {
    begin();
    grid(0);
    grid(1);
    star();
    row();
    open_line();
    return end();
}

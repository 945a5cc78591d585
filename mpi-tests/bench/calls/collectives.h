// The collectives of calls.c. A size is that of one rank's block, and a root moves on with each step.

enum { MAX_RANKS = 64 };

static int counts[MAX_RANKS], offsets[MAX_RANKS], pair_counts[MAX_RANKS], pair_offsets[MAX_RANKS];
static int byte_offsets[MAX_RANKS];
static MPI_Datatype doubles[MAX_RANKS];

#define COUNT (bytes / 8)
#define ROOT (step % size)

// Blocks of the `v` forms differ by up to a quarter.
static void irregular(void) {
    for (int i = 0; i < size; i++) {
        counts[i] = COUNT + i % 2 * (COUNT / 4), pair_counts[i] = COUNT + (i + rank) % 2 * (COUNT / 4);
        offsets[i] = i ? offsets[i - 1] + counts[i - 1] : 0;
        pair_offsets[i] = i ? pair_offsets[i - 1] + pair_counts[i - 1] : 0;
        byte_offsets[i] = 8 * pair_offsets[i], doubles[i] = MPI_DOUBLE;
    }
}

static void add(void *from, void *to, int *count, MPI_Datatype *unused) {
    for (int i = 0; i < *count; i++) ((double *)to)[i] += ((double *)from)[i];
}

static void own_operation(void) { MPI_Op_create(add, 1, &op); }
static void ring(void) { MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &comm); }

static void barrier(long step) { MPI_Barrier(WORLD); }
static void bcast(long step) { MPI_Bcast(rank == ROOT ? out : in, COUNT, MPI_DOUBLE, ROOT, WORLD); }
static void gather(long step) { MPI_Gather(out, COUNT, MPI_DOUBLE, in, COUNT, MPI_DOUBLE, ROOT, WORLD); }
static void scatter(long step) { MPI_Scatter(out, COUNT, MPI_DOUBLE, in, COUNT, MPI_DOUBLE, ROOT, WORLD); }
static void allgather(long step) { MPI_Allgather(out, COUNT, MPI_DOUBLE, in, COUNT, MPI_DOUBLE, WORLD); }
static void alltoall(long step) { MPI_Alltoall(out, COUNT, MPI_DOUBLE, in, COUNT, MPI_DOUBLE, WORLD); }

static void gatherv(long step) {
    MPI_Gatherv(out, counts[rank], MPI_DOUBLE, in, counts, offsets, MPI_DOUBLE, ROOT, WORLD);
}

static void scatterv(long step) {
    MPI_Scatterv(out, counts, offsets, MPI_DOUBLE, in, counts[rank], MPI_DOUBLE, ROOT, WORLD);
}

static void allgatherv(long step) {
    MPI_Allgatherv(out, counts[rank], MPI_DOUBLE, in, counts, offsets, MPI_DOUBLE, WORLD);
}

static void alltoallv(long step) {
    MPI_Alltoallv(out, pair_counts, pair_offsets, MPI_DOUBLE, in, pair_counts, pair_offsets, MPI_DOUBLE, WORLD);
}

static void alltoallw(long step) {
    MPI_Alltoallw(out, pair_counts, byte_offsets, doubles, in, pair_counts, byte_offsets, doubles, WORLD);
}

static void neighbours(long step) { MPI_Neighbor_alltoall(out, COUNT, MPI_DOUBLE, in, COUNT, MPI_DOUBLE, comm); }

static void reduce(long step) { MPI_Reduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, ROOT, WORLD); }
static void allreduce(long step) { MPI_Allreduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD); }
static void in_place(long step) { MPI_Allreduce(MPI_IN_PLACE, in, COUNT, MPI_DOUBLE, MPI_MAX, WORLD); }
static void maxloc(long step) { MPI_Allreduce(out, in, (COUNT + 1) / 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD); }
static void user_operation(long step) { MPI_Allreduce(out, in, COUNT, MPI_DOUBLE, op, WORLD); }
static void reduce_scatter(long step) { MPI_Reduce_scatter(out, in, counts, MPI_DOUBLE, MPI_SUM, WORLD); }
static void scatter_block(long step) { MPI_Reduce_scatter_block(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD); }
static void scan(long step) { MPI_Scan(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD); }
static void exscan(long step) { MPI_Exscan(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD); }
static void reduce_local(long step) { MPI_Reduce_local(out, in, COUNT, MPI_DOUBLE, MPI_MAX); }

#define AND_WAIT(start, ...) \
    MPI_Request request;     \
    start(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE)

static void ibarrier(long step) { AND_WAIT(MPI_Ibarrier, WORLD); }
static void ibcast(long step) { AND_WAIT(MPI_Ibcast, rank == ROOT ? out : in, COUNT, MPI_DOUBLE, ROOT, WORLD); }
static void iallreduce(long step) { AND_WAIT(MPI_Iallreduce, out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD); }
static void ialltoall(long step) { AND_WAIT(MPI_Ialltoall, out, COUNT, MPI_DOUBLE, in, COUNT, MPI_DOUBLE, WORLD); }

static void allreduce_init(void) {
    MPI_Allreduce_init(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, persistent);
}

static void start_one(long step) { MPI_Start(persistent), MPI_Wait(persistent, MPI_STATUS_IGNORE); }

static const Call COLLECTIVES[] = {
    {"barrier", barrier},
    {"bcast", bcast},
    {"gather", gather},
    {"gatherv", gatherv, irregular},
    {"scatter", scatter},
    {"scatterv", scatterv, irregular},
    {"allgather", allgather},
    {"allgatherv", allgatherv, irregular},
    {"alltoall", alltoall},
    {"alltoallv", alltoallv, irregular},
    {"alltoallw", alltoallw, irregular},
    {"neighbours", neighbours, ring},
    {"reduce", reduce},
    {"allreduce", allreduce},
    {"in-place", in_place},
    {"maxloc", maxloc},
    {"user-op", user_operation, own_operation},
    {"reduce-scatter", reduce_scatter, irregular},
    {"reduce-scatter-block", scatter_block},
    {"scan", scan},
    {"exscan", exscan},
    {"reduce-local", reduce_local},
    {"ibarrier", ibarrier},
    {"ibcast", ibcast},
    {"iallreduce", iallreduce},
    {"ialltoall", ialltoall},
    {"allreduce-init", start_one, allreduce_init},
    {NULL},
};

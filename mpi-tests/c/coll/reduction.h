// Each reduction on `comm`, of up to `n` pairs for each rank, by a sum and by an operation that does not commute.
#include "coll.h"

static MPI_Op composition, op;

// A pair is the map x -> a * x + b. The result applies `low` first.
static void compose(const int *low, int *high, int stride) {
    unsigned a = low[0] | 1, b = low[stride], c = high[0] | 1, d = high[stride];
    high[0] = (int)(a * c), high[stride] = (int)(b * c + d);
}

static void compose_all(void *in, void *inout, int *len, MPI_Datatype *type) {
    MPI_Aint lower_bound, extent;
    MPI_Type_get_extent(*type, &lower_bound, &extent);
    int stride = (int)(extent / sizeof(int) / 2);
    for (int i = 0; i < *len; i++) compose((int *)in + 2 * i * stride, (int *)inout + 2 * i * stride, stride);
}

// Items are whole pairs, with gaps in some turns. Predefined operations need a predefined type.
static Data make_operand(int pairs) {
    Data data = make_regular(1, pairs, op == composition ? 2 + turn % 2 : 0);
    data.types[0] = op == composition ? data.type : MPI_INT;
    return data;
}

// Checks and wipes `pairs` pairs of the result over the first `ranks` peers, from pair `first` on.
static void take_result(Data *data, int ranks, int first, int pairs) {
    for (int i = 0; i < 2 * pairs; i += 2) {
        int want[2] = {0};
        for (int p = 0; p < ranks; p++) {
            int next[2] = {value(far_side, p, 0, 2 * first + i), value(far_side, p, 0, 2 * first + i + 1)};
            if (p > 0 && op == composition) compose(want, next, 1);
            if (p > 0 && op != composition) next[0] += want[0], next[1] += want[1];
            want[0] = next[0], want[1] = next[1];
        }
        EXPECT(*at(data, 0, i), want[0]);
        EXPECT(*at(data, 0, i + 1), want[1]);
        *at(data, 0, i) = *at(data, 0, i + 1) = UNTOUCHED;
    }
}

static void wipe(Data *data) {
    for (int i = 0; i < 2 * data->pairs[0]; i++) *at(data, 0, i) = UNTOUCHED;
}

enum { REDUCE, ALLREDUCE, SCAN, EXSCAN };

static void reduce(int n, int call, int in_place) {
    Root root = pick_root();
    Data in = make_operand(n), out = make_operand(n);
    int has_result = call == REDUCE ? root.is_me : call != EXSCAN || me > 0;
    in_place &= call != REDUCE || root.is_me;
    write_block(&in, 0, 0);
    if (in_place) write_block(&out, 0, 0);
    void *send = in_place ? MPI_IN_PLACE : in.base, *receive = call == REDUCE && !root.is_me ? NULL : out.base;
#define ARGUMENTS send, receive, in.counts[0], in.types[0], op
    if (call == REDUCE) RUN(MPI_Reduce, MPI_Ireduce, ARGUMENTS, root.argument, comm);
    if (call == ALLREDUCE) RUN(MPI_Allreduce, MPI_Iallreduce, ARGUMENTS, comm);
    if (call == SCAN) RUN(MPI_Scan, MPI_Iscan, ARGUMENTS, comm);
    if (call == EXSCAN) RUN(MPI_Exscan, MPI_Iexscan, ARGUMENTS, comm);
    if (has_result) take_result(&out, call == SCAN ? me + 1 : call == EXSCAN ? me : peers, 0, n);
    else if (in_place) TAKE_BLOCK(out, 0, side, me, 0);
    TAKE_BLOCK(in, 0, side, me, 0);
    RELEASE(in), RELEASE(out);
}

static void reduce_scatter(int n, int is_regular, int in_place) {
    int pairs[MAX_RANKS], first = 0, total = 0;
    // The two groups of an intercommunicator must have one total.
    for (int p = 0; p < members; p++) {
        pairs[p] = is_inter ? n * peers : is_regular ? n : varied(n, p);
        first += p < me ? pairs[p] : 0, total += pairs[p];
    }
    Data in = make_operand(total), out = make_operand(in_place ? total : pairs[me]);
    for (int p = 0; p < members; p++) in.wide_counts[p] = in.counts[p] = pairs[p] * in.items_per_pair;
    write_block(&in, 0, 0);
    if (in_place) write_block(&out, 0, 0);
    void *send = in_place ? MPI_IN_PLACE : in.base;
    if (is_regular)
        RUN(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, send, out.base, in.counts[0], in.types[0], op, comm);
    else RUN(MPI_Reduce_scatter, MPI_Ireduce_scatter, send, out.base, COUNTS(in), in.types[0], op, comm);
    take_result(&out, peers, first, pairs[me]);
    if (in_place) wipe(&out);
    TAKE_BLOCK(in, 0, side, me, 0);
    RELEASE(in), RELEASE(out);
}

static void every_reduction(int n) {
    MPI_Op_create(compose_all, 0, &composition);
    for (int user = 0; user < 2; user++)
        for (int in_place = 0; in_place <= !is_inter; in_place++) {
            op = user ? composition : MPI_SUM;
            for (int call = REDUCE; call <= (is_inter ? ALLREDUCE : EXSCAN); call++) reduce(n, call, in_place);
            for (int is_regular = 0; is_regular < 2; is_regular++) reduce_scatter(n, is_regular, in_place);
        }
    MPI_Op_free(&composition);
}

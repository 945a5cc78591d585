// The portable benchmark of `cargo xtask compare`.
//
// usage: patterns MILLISECONDS PATTERN:BYTES...
// Times each pattern for about that long and prints "PATTERN BYTES MICROSECONDS".
// Two ranks add the hand-off time before and after.
// Each file of fortran/ that is linked in adds the pattern of its name.
#include "timing.h"

enum { WINDOW = 64, COLD = 128 << 20 };

static int peer;
static char *out, *in;
static MPI_Datatype strided;
static MPI_Win window = MPI_WIN_NULL;

static void round_trip(int count, MPI_Datatype type) {
    if (rank == 0) MPI_Send(out, count, type, peer, 0, WORLD);
    MPI_Recv(in, count, type, peer, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, count, type, peer, 0, WORLD);
}

static void latency(long step) { round_trip(bytes, MPI_BYTE); }
static void vector(long step) { round_trip(1, strided); }

static void produce(long step) { memset(out, (int)step, bytes); }

// One load per cache line brings the whole message into this core's cache, at little cost of its own.
static void consume(long step) {
    char wrong = in[bytes - 1] ^ (char)step;
    for (int i = 0; i < bytes; i += 64) wrong |= in[i] ^ (char)step;
    if (wrong) fail("wrong data arrived", "fresh data");
}

// As applications do: the sender has just written its buffer, and the receiver reads what it got.
static void fresh(long step) {
    for (int sender = 0; sender < 2; sender++)
        if (rank == sender) {
            produce(step);
            MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
        } else {
            MPI_Recv(in, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
            consume(step);
        }
}

static void exchange(long step) {
    MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void fresh_exchange(long step) {
    produce(step);
    exchange(step);
    consume(step);
}

// Fewer large messages are in flight, so that one step stays within the time allowed.
static int in_flight(void) { return bytes > 1 << 20 ? WINDOW / 8 : bytes > 1 << 16 ? WINDOW / 4 : WINDOW; }

static void stream(long step) {
    MPI_Request requests[WINDOW];
    int count = in_flight();
    for (int i = 0; i < count; i++)
        if (rank == 0) MPI_Isend(out, bytes, MPI_BYTE, peer, 0, WORLD, &requests[i]);
        else MPI_Irecv(in, bytes, MPI_BYTE, peer, 0, WORLD, &requests[i]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, peer, 1, WORLD);
}

static void barrier(long step) { MPI_Barrier(WORLD); }
static void allreduce(long step) { MPI_Allreduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD); }
static void alltoall(long step) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD); }
static void allgather(long step) { MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD); }

// The root moves on with each step, or successive calls would overlap and give a rate, not a latency.
static void bcast(long step) { MPI_Bcast(rank == step % size ? out : in, bytes, MPI_BYTE, step % size, WORLD); }
static void reduce(long step) { MPI_Reduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, step % size, WORLD); }

static void fresh_bcast(long step) {
    if (rank == step % size) produce(step);
    bcast(step);
    if (rank != step % size) consume(step);
}

static void put(long step) {
    MPI_Put(out, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, window);
    MPI_Win_flush(peer, window);
}

static void get(long step) {
    MPI_Get(in, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, window);
    MPI_Win_flush(peer, window);
}

static void fetch_add(long step) {
    MPI_Fetch_and_op(out, in, MPI_INT64_T, peer, 0, MPI_SUM, window);
    MPI_Win_flush(peer, window);
}

typedef void FortranStep(char *out, char *in, int bytes, int rank);
__attribute__((weak)) FortranStep fortran_mpif, fortran_mpi, fortran_f08, fortran_halo, fortran_sum;

// Each double that is sent is another number.
static void number_rows(void) {
    for (int i = 0; i < bytes / 8 * 2; i++) {
        ((double *)out)[i] = 2.0 * i + rank;
        ((double *)in)[i] = -1;
    }
}

// The first row holds the peer's numbers, or both ranks' sum, and the second is untouched.
static void check_rows(int summed) {
    for (int i = 0; i < bytes / 8 * 2; i++)
        if (((double *)in)[i] != (i % 2 ? -1 : summed ? 4.0 * i + 1 : 2.0 * i + peer))
            fail("wrong data arrived", "an array section");
}

typedef struct {
    const char *name;
    void (*step)(long);
    enum { ROUND_TRIP, STREAM, ONCE, ONE_SIDED, ROWS } shape;
    FortranStep *fortran; // in place of `step`
    int uses_alloc_mem, is_cold;
} Pattern;

static const Pattern PATTERNS[] = {
    {"latency", latency, ROUND_TRIP}, {"fresh", fresh, ROUND_TRIP},   {"vector", vector, ROUND_TRIP},
    {"stream", stream, STREAM},       {"exchange", exchange, ONCE},   {"fresh-exchange", fresh_exchange, ONCE},
    {"barrier", barrier, ONCE},       {"allreduce", allreduce, ONCE}, {"alltoall", alltoall, ONCE},
    {"allgather", allgather, ONCE},   {"bcast", bcast, ONCE},         {"reduce", reduce, ONCE},
    {"put", put, ONE_SIDED},          {"get", get, ONE_SIDED},        {"fetch-add", fetch_add, ONE_SIDED},
    {"alloc-latency", latency, ROUND_TRIP, .uses_alloc_mem = 1},
    {"alloc-fresh", fresh, ROUND_TRIP, .uses_alloc_mem = 1},
    {"alloc-exchange", exchange, ONCE, .uses_alloc_mem = 1},
    {"cold", latency, ROUND_TRIP, .is_cold = 1},
    {"cold-exchange", exchange, ONCE, .is_cold = 1},
    {"cold-bcast", bcast, ONCE, .is_cold = 1},
    {"fresh-bcast", fresh_bcast, ONCE},
    {"mpif", NULL, ROUND_TRIP, fortran_mpif},
    {"mpi", NULL, ROUND_TRIP, fortran_mpi},
    {"f08", NULL, ROUND_TRIP, fortran_f08},
    {"halo", NULL, ROWS, fortran_halo},
    {"sum", NULL, ROWS, fortran_sum},
};

static const Pattern *pattern;

// Each step of a cold pattern takes the next part of two arrays that no cache can hold.
static void take_cold(long first, long count) {
    char *const from = out, *const to = in;
    for (long step = first; step < first + count; step++) {
        size_t offset = step % (COLD / bytes) * bytes;
        out = from + offset, in = to + offset;
        pattern->step(step);
    }
    out = from, in = to;
}

static void take(long first, long count) {
    void (*step)(long) = pattern->step;
    if (pattern->shape == ONE_SIDED && rank != 0) return;
    if (step) for (long i = 0; i < count; i++) step(first + i);
    else for (long i = 0; i < count; i++) pattern->fortran(out, in, bytes, rank);
}

static const Pattern *find(const char *name) {
    for (size_t i = 0; i < sizeof PATTERNS / sizeof *PATTERNS; i++)
        if (strcmp(PATTERNS[i].name, name) == 0) return &PATTERNS[i];
    fail("is no pattern", name);
    return NULL;
}

static double measure(const char *name, double allowed) {
    pattern = find(name);
    size_t room = (size_t)bytes * size + (pattern->is_cold ? COLD : 8);
    char *exposed;
    if (pattern->uses_alloc_mem) MPI_Alloc_mem(room, MPI_INFO_NULL, &out), MPI_Alloc_mem(room, MPI_INFO_NULL, &in);
    else take_buffers(room, &out, &in);
    if (!out || !in) fail("out of memory", pattern->name);
    // As doubles these bytes are ordinary numbers, whose sums take no slow path.
    memset(out, 0x3f, room);
    memset(in, 0x3f, room);
    if (pattern->step == vector) {
        MPI_Type_vector(bytes / 8, 1, 2, MPI_DOUBLE, &strided);
        MPI_Type_commit(&strided);
    }
    if (pattern->shape == ONE_SIDED) {
        MPI_Win_allocate(room, 1, MPI_INFO_NULL, WORLD, &exposed, &window);
        memset(exposed, 0, room);
        MPI_Barrier(WORLD);
        MPI_Win_lock_all(0, window);
    }
    if (!pattern->step && (!pattern->fortran || size != 2)) fail("needs its Fortran and 2 ranks", pattern->name);
    if (pattern->shape == ROWS) number_rows();
    double seconds = seconds_per_step(pattern->is_cold ? take_cold : take, allowed);
    if (pattern->shape == ROWS) check_rows(pattern->fortran == fortran_sum);
    if (pattern->shape == ONE_SIDED) {
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    }
    if (pattern->step == vector) MPI_Type_free(&strided);
    if (pattern->uses_alloc_mem) MPI_Free_mem(out), MPI_Free_mem(in);
    return seconds / (pattern->shape == ROUND_TRIP ? 2 : pattern->shape == STREAM ? in_flight() : 1);
}

int main(int argc, char **argv) {
    begin_job(&argc, &argv, MPI_THREAD_SINGLE);
    peer = rank ^ 1;
    print_figures(argc, argv, measure);
    MPI_Finalize();
    return 0;
}

// The portable benchmark of `cargo xtask compare`.
//
// usage: patterns MILLISECONDS PATTERN:BYTES...
// Times each pattern for about that long and prints "PATTERN BYTES MICROSECONDS".
// Two ranks add the hand-off time before and after.
// Each file of fortran/ that is linked in adds the pattern of its name.
#include "hand_off.h"
#include "job.h"

enum { WINDOW = 64, BATCHES = 7 };

static int peer, bytes;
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
    int uses_alloc_mem;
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
    {"mpif", NULL, ROUND_TRIP, fortran_mpif},
    {"mpi", NULL, ROUND_TRIP, fortran_mpi},
    {"f08", NULL, ROUND_TRIP, fortran_f08},
    {"halo", NULL, ROWS, fortran_halo},
    {"sum", NULL, ROWS, fortran_sum},
};

// The slowest rank's time, which every rank learns, so that all decide alike how to go on.
static double batch(const Pattern *pattern, long steps) {
    static long next;
    if (pattern->shape == ONE_SIDED && rank != 0) steps = 0;
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    if (pattern->step) for (long i = 0; i < steps; i++) pattern->step(next + i);
    else for (long i = 0; i < steps; i++) pattern->fortran(out, in, bytes, rank);
    double seconds = MPI_Wtime() - start;
    if (pattern->shape != ONE_SIDED) next += steps;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

// Warms up while it finds a batch that takes a tenth of the time allowed, then gives the median batch's step.
static double seconds_per_step(const Pattern *pattern, double allowed) {
    double samples[BATCHES], spent = 0;
    long steps = 2;
    int count = 0;
    double seconds = batch(pattern, steps);
    if (seconds > 4 * allowed) return batch(pattern, steps) / steps;
    // A long batch is tried again, or a cost that an MPI pays once would leave all later ones too short.
    for (int tries = 0; tries < 2; tries++)
        while ((seconds = batch(pattern, steps)) < allowed / 40) steps *= 4;
    steps = 2 + (long)(steps * allowed / 10 / seconds) / 2 * 2;
    for (; count < BATCHES && (count < 3 || spent < allowed); count++) spent += samples[count] = batch(pattern, steps);
    qsort(samples, count, sizeof *samples, ascending);
    return samples[count / 2] / steps;
}

static double measure(const Pattern *pattern, double allowed) {
    size_t room = (size_t)bytes * size + 8;
    char *exposed;
    if (pattern->uses_alloc_mem) MPI_Alloc_mem(room, MPI_INFO_NULL, &out), MPI_Alloc_mem(room, MPI_INFO_NULL, &in);
    else out = malloc(room), in = malloc(room);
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
    double seconds = seconds_per_step(pattern, allowed);
    if (pattern->shape == ROWS) check_rows(pattern->fortran == fortran_sum);
    if (pattern->shape == ONE_SIDED) {
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    }
    if (pattern->step == vector) MPI_Type_free(&strided);
    if (pattern->uses_alloc_mem) MPI_Free_mem(out), MPI_Free_mem(in);
    else free(out), free(in);
    return seconds / (pattern->shape == ROUND_TRIP ? 2 : pattern->shape == STREAM ? in_flight() : 1);
}

static const Pattern *parse(char *argument) {
    char name[32];
    if (sscanf(argument, "%31[^:]:%d", name, &bytes) == 2 && bytes >= 0)
        for (size_t i = 0; i < sizeof PATTERNS / sizeof *PATTERNS; i++)
            if (strcmp(PATTERNS[i].name, name) == 0) return &PATTERNS[i];
    fail("not a PATTERN:BYTES", argument);
    return NULL;
}

int main(int argc, char **argv) {
    begin_job(&argc, &argv);
    peer = rank ^ 1;
    Flag *flags = size == 2 ? shared_memory(2 * sizeof *flags) : NULL;
    for (int i = 2; i < argc; i++) {
        const Pattern *pattern = parse(argv[i]);
        double before = flags ? hand_off(flags, rank) : 0;
        double seconds = measure(pattern, atof(argv[1]) / 1e3);
        // A rank that leaves MPI for the flags must owe the other nothing.
        MPI_Barrier(WORLD);
        double after = flags ? hand_off(flags, rank) : 0;
        print_figure(pattern->name, bytes, seconds, before, after);
    }
    MPI_Finalize();
    return 0;
}

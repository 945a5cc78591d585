// Every family of MPI calls, for `cargo xtask compare`. It runs on an even number of ranks.
//
// usage: calls MILLISECONDS CALL:BYTES...
// Prints as patterns.c does. If the first call is one of threads.h, MPI starts with MPI_THREAD_MULTIPLE.
#include "timing.h"

// Each has room for `bytes` twice over for every rank.
static char *out, *in;
// The other rank of this one's pair, and its neighbours in a ring of all.
static int peer, left, right;

// What a call may set up, and `measure` frees.
static MPI_Comm comm;
static MPI_Datatype type;
static MPI_Group group;
static MPI_Op op;
static MPI_Request persistent[2];
static MPI_Win window;

typedef struct {
    const char *name;
    void (*step)(long);
    void (*set_up)(void), (*tear_down)(void);
} Call;

#include "calls/collectives.h"
#include "calls/messages.h"
#include "calls/objects.h"
#include "calls/threads.h"
#include "calls/windows.h"

static const Call *call;

// Each table ends with an empty entry.
static const Call *find_in(const Call *table, const char *name) {
    while (table->name && strcmp(table->name, name) != 0) table++;
    return table->name ? table : NULL;
}

static const Call *find(const char *name) {
    const Call *tables[] = {COLLECTIVES, MESSAGES, OBJECTS, THREADS, WINDOWS};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        if (find_in(tables[i], name)) return find_in(tables[i], name);
    fail("is no call", name);
    return NULL;
}

static void take(long first, long count) {
    for (long i = 0; i < count; i++) call->step(first + i);
}

static void free_objects(void) {
    if (window != MPI_WIN_NULL) MPI_Win_free(&window);
    for (int i = 0; i < 2; i++)
        if (persistent[i] != MPI_REQUEST_NULL) MPI_Request_free(&persistent[i]);
    if (op != MPI_OP_NULL) MPI_Op_free(&op);
    if (group != MPI_GROUP_NULL) MPI_Group_free(&group);
    if (type != MPI_DATATYPE_NULL) MPI_Type_free(&type);
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
}

static double measure(const char *name, double allowed) {
    size_t room = 2 * (size_t)bytes * size + 4096;
    call = find(name);
    take_buffers(room, &out, &in);
    if (!out || !in) fail("out of memory", name);
    // As doubles these bytes are ordinary numbers, whose sums take no slow path.
    memset(out, 0x3f, room);
    memset(in, 0x3f, room);
    comm = MPI_COMM_NULL, type = MPI_DATATYPE_NULL, group = MPI_GROUP_NULL, op = MPI_OP_NULL, window = MPI_WIN_NULL;
    persistent[0] = persistent[1] = MPI_REQUEST_NULL;
    if (call->set_up) call->set_up();
    double seconds = seconds_per_step(find_in(THREADS, name) ? take_in_threads : take, allowed);
    if (call->tear_down) call->tear_down();
    free_objects();
    return seconds;
}

int main(int argc, char **argv) {
    int has_threads = argc > 2 && strncmp(argv[2], "threads-", 8) == 0;
    begin_job(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    if (size % 2 || size > MAX_RANKS) fail("must be even, and at most 64", "the number of ranks");
    peer = rank ^ 1, left = (rank + size - 1) % size, right = (rank + 1) % size;
    print_figures(argc, argv, measure);
    MPI_Finalize();
    return 0;
}

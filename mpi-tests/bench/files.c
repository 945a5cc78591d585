// The file cases of `cargo xtask compare`, for ranks on one host. The file is in the working directory.
//
// usage: files [--plain] MILLISECONDS CASE:BYTES...
//   e.g. mpicc -O2 files.c -o files && mpiexec -n 2 ./files 500 rows:8388608
// Times each case for about that long, with that many bytes a rank, and prints what patterns.c does.
// With --plain, each rank moves as many bytes with pwrite or pread, in one piece or a call for each record.
//
// The file holds doubles, each equal to its index. A case that leaves or reads anything else gives no figure.
#include "hand_off.h"
#include "job.h"

#define PATH "files.data"
enum { ROW = 100, RECORD = 10, MAX_SAMPLES = 2000 };

typedef enum {
    PIECE,   // One run a rank, with no view.
    ROWS,    // The ranks take turns with 800 bytes each.
    DOUBLES, // They take turns with one double each.
    RECORDS, // They take turns with 80 bytes each, a call for each, with no view.
    CUBE,    // Each has a cube of a 3-D array, and keeps it inside a layer of ghost cells.
} Layout;

typedef struct {
    const char *name;
    void (*step)(void), (*plain_step)(void);
    Layout layout;
    enum { OVERWRITES, CREATES, READS, MOVES_NOTHING } use;
} Case;

static int plain;
static Layout layout;
// A rank's doubles in all, and in one run of the file.
static int count, run;
// For CUBE: the ranks along each axis, and where this rank's cube begins. Its edge is one run.
static int grid[3], corner[3];
static double *buffer;
static MPI_Datatype in_file, in_memory;
static MPI_Offset offset;
static MPI_File file = MPI_FILE_NULL;
static int descriptor = -1;

// What each rank shows the others, with no MPI in the way.
static struct {
    Flag meetings;
    double start, end;
} *per_rank;

// A barrier that costs every MPI the same. Their own take whole time slices when spinning ranks share a core.
static void meet(void) {
    long meeting = ++per_rank[rank].meetings.value;
    for (int other = 0, found; other < size; other++)
        for (long spins = 1; per_rank[other].meetings.value < meeting; spins++) {
            sched_yield();
            // The other may still need something of this rank's MPI.
            if (spins % 1024 == 0) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
        }
}

static void open_file(void) {
    if (!plain) MPI_File_open(WORLD, PATH, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    else if ((descriptor = open(PATH, O_CREAT | O_RDWR, 0600)) < 0) fail("cannot be opened", PATH);
}

static void close_file(void) {
    if (plain) close(descriptor);
    else MPI_File_close(&file);
}

static void open_and_close(void) {
    open_file();
    close_file();
}

static void set_view(void) {
    MPI_Offset start = layout == CUBE ? 0 : 8L * run * rank;
    MPI_File_set_view(file, start, MPI_DOUBLE, in_file, "native", MPI_INFO_NULL);
}

static void write_all(void) { MPI_File_write_at_all(file, offset, buffer, 1, in_memory, MPI_STATUS_IGNORE); }
static void read_all(void) { MPI_File_read_at_all(file, offset, buffer, 1, in_memory, MPI_STATUS_IGNORE); }
static void write_alone(void) { MPI_File_write_at(file, offset, buffer, 1, in_memory, MPI_STATUS_IGNORE); }
static void read_alone(void) { MPI_File_read_at(file, offset, buffer, 1, in_memory, MPI_STATUS_IGNORE); }

static void iwrite_alone(void) {
    MPI_Request request;
    MPI_File_iwrite_at(file, offset, buffer, 1, in_memory, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void iwrite_all(void) {
    MPI_Request request;
    MPI_File_iwrite_at_all(file, offset, buffer, 1, in_memory, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void write_shared(void) {
    for (int i = 0; i < count; i += run) MPI_File_write_shared(file, buffer + i, run, MPI_DOUBLE, MPI_STATUS_IGNORE);
}

static void write_ordered(void) {
    for (int i = 0; i < count; i += run) MPI_File_write_ordered(file, buffer + i, run, MPI_DOUBLE, MPI_STATUS_IGNORE);
}

// Where the rank's i-th double is in the file, in doubles.
static long place(long i) {
    if (layout != CUBE) return (i / run * size + rank) * run + i % run;
    long x = corner[0] + i % run, y = corner[1] + i / run % run, z = corner[2] + i / run / run;
    return (z * grid[1] * run + y) * grid[0] * run + x;
}

// Where it is in the buffer.
static long slot(long i) {
    if (layout != CUBE) return i;
    return ((i / run / run + 1) * (run + 2) + i / run % run + 1) * (run + 2) + i % run + 1;
}

static void plain_write(void) {
    for (int i = 0; i < count; i += run)
        if (pwrite(descriptor, buffer + i, 8L * run, 8 * place(i)) != 8L * run) fail("cannot be written", PATH);
}

static void plain_read(void) {
    if (pread(descriptor, buffer, 8L * count, offset) != 8L * count) fail("cannot be read", PATH);
}

static const Case CASES[] = {
    {"write", write_all, plain_write, PIECE, OVERWRITES},
    {"write-new", write_all, plain_write, PIECE, CREATES},
    {"rows", write_all, plain_write, ROWS, OVERWRITES},
    {"rows-new", write_all, plain_write, ROWS, CREATES},
    {"rows-read", read_all, plain_read, ROWS, READS},
    {"doubles", write_all, plain_write, DOUBLES, OVERWRITES},
    {"cube", write_all, plain_write, CUBE, OVERWRITES},
    {"cube-read", read_all, plain_read, CUBE, READS},
    {"gaps", write_alone, plain_write, ROWS, OVERWRITES},
    {"gaps-new", write_alone, plain_write, ROWS, CREATES},
    {"gaps-read", read_alone, plain_read, ROWS, READS},
    {"iwrite", iwrite_alone, plain_write, PIECE, OVERWRITES},
    {"iwrite-rows", iwrite_all, plain_write, ROWS, OVERWRITES},
    {"shared", write_shared, plain_write, RECORDS, OVERWRITES},
    {"ordered", write_ordered, plain_write, RECORDS, OVERWRITES},
    {"open", open_and_close, open_and_close, PIECE, MOVES_NOTHING},
    {"view", set_view, NULL, ROWS, MOVES_NOTHING},
};

static void describe_cube(void) {
    int whole[3], own[3], padded[3], inside[3] = {1, 1, 1};
    memset(grid, 0, sizeof grid);
    MPI_Dims_create(size, 3, grid);
    for (int axis = 0, rest = rank; axis < 3; rest /= grid[axis++]) {
        corner[axis] = rest % grid[axis] * run;
        whole[axis] = grid[axis] * run;
        own[axis] = run;
        padded[axis] = run + 2;
    }
    // In this order the first axis, which has the most ranks, is the one whose cells are adjacent.
    MPI_Type_create_subarray(3, whole, own, corner, MPI_ORDER_FORTRAN, MPI_DOUBLE, &in_file);
    MPI_Type_create_subarray(3, padded, own, inside, MPI_ORDER_FORTRAN, MPI_DOUBLE, &in_memory);
}

// Rounds the size down to whole runs or a whole cube, but not to nothing.
static void lay_out(const Case *chosen, int bytes) {
    int edge = 1, doubles = bytes < 8 ? 1 : bytes / 8;
    while ((edge + 1) * (edge + 1) * (edge + 1) <= doubles) edge++;
    layout = chosen->layout;
    run = (int[]){[PIECE] = doubles, [ROWS] = ROW, [DOUBLES] = 1, [RECORDS] = RECORD, [CUBE] = edge}[layout];
    count = layout == CUBE ? edge * edge * edge : doubles < run ? run : doubles / run * run;
    if (plain && layout != RECORDS) {
        layout = PIECE;
        run = count;
    }
    offset = layout == PIECE ? 8 * place(0) : 0;
    if (layout == CUBE) {
        describe_cube();
    } else {
        MPI_Type_vector(count / run, run, run * size, MPI_DOUBLE, &in_file);
        MPI_Type_contiguous(count, MPI_DOUBLE, &in_memory);
    }
    MPI_Type_commit(&in_file);
    MPI_Type_commit(&in_memory);
}

static double *allocate(long doubles) {
    double *memory = malloc(8 * doubles);
    if (!memory) fail("out of memory", PATH);
    return memory;
}

// The side that is to be copied from gets the right values, and the other gets wrong ones.
static void fill(int writes) {
    long first = (long)rank * count, slots = layout == CUBE ? (run + 2L) * (run + 2) * (run + 2) : count;
    buffer = allocate(slots);
    for (long i = 0; i < count; i++) buffer[i] = writes ? -1 : first + i;
    int filled = open(PATH, O_CREAT | O_WRONLY, 0600);
    if (pwrite(filled, buffer, 8L * count, 8 * first) != 8L * count) fail("cannot be filled", PATH);
    close(filled);
    for (long i = 0; i < slots; i++) buffer[i] = -1;
    for (long i = 0; writes && i < count; i++) buffer[slot(i)] = place(i);
    meet();
}

// Each rank checks a part. Records from the shared pointer may be in any order, so they are sorted first.
static int file_is_right(int sorts) {
    long length = sorts ? (long)size * count : count, first = sorts ? 0 : (long)rank * count;
    double *found = allocate(length);
    int written = open(PATH, O_RDONLY);
    int right = lseek(written, 0, SEEK_END) == 8L * size * count;
    right = right && pread(written, found, 8 * length, 8 * first) == 8 * length;
    if (right && sorts) qsort(found, length / run, 8 * run, ascending);
    for (long i = 0; right && i < length; i++) right = found[i] == first + i;
    close(written);
    free(found);
    return right;
}

static int buffer_is_right(void) {
    for (long i = 0; i < count; i++)
        if (buffer[slot(i)] != place(i)) return 0;
    return 1;
}

static void open_with_view(void) {
    open_file();
    if (layout != PIECE && layout != RECORDS) set_view();
}

static void remove_file(void) {
    meet();
    if (rank == 0) unlink(PATH);
    meet();
}

// What comes before each step, and is not timed.
static void prepare(const Case *chosen, int first) {
    if (chosen->use == CREATES) {
        if (!first) close_file();
        remove_file();
        open_with_view();
    } else if (first && chosen->step != open_and_close) {
        // The check of set_view must not rest on an earlier view.
        chosen->step == set_view ? open_file() : open_with_view();
    } else if (layout == RECORDS && !plain) {
        MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    }
}

// From the first rank's start to the last one's end. Every rank gets the same answer, and the same `*end`.
static double time_step(void (*step)(void), double *end) {
    meet();
    double start = now();
    step();
    per_rank[rank].end = now();
    per_rank[rank].start = start;
    meet();
    *end = 0;
    for (int other = 0; other < size; other++) {
        if (per_rank[other].start < start) start = per_rank[other].start;
        if (per_rank[other].end > *end) *end = per_rank[other].end;
    }
    return *end - start;
}

// The median step after one to warm up. There are at least three, unless that would take far too long.
static double seconds_per_step(const Case *chosen, double allowed) {
    static double samples[MAX_SAMPLES];
    void (*step)(void) = plain ? chosen->plain_step : chosen->step;
    double begun, end;
    int taken = 0;
    prepare(chosen, 1);
    time_step(step, &begun);
    do {
        prepare(chosen, 0);
        samples[taken++] = time_step(step, &end);
    } while (taken < MAX_SAMPLES && end - begun < (taken < 3 ? 3 : 1) * allowed);
    qsort(samples, taken, sizeof *samples, ascending);
    return (samples[(taken - 1) / 2] + samples[taken / 2]) / 2;
}

// Returns whether the data was right.
static int measure(const Case *chosen, int bytes, double allowed, double *seconds) {
    int writes = chosen->use == OVERWRITES || chosen->use == CREATES;
    lay_out(chosen, bytes);
    fill(writes);
    *seconds = seconds_per_step(chosen, allowed);
    if (chosen->step == open_and_close) open_file();
    if (chosen->use == MOVES_NOTHING) plain ? plain_read() : read_alone();
    close_file();
    meet();
    int right = writes ? file_is_right(chosen->step == write_shared) : buffer_is_right();
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, WORLD);
    remove_file();
    MPI_Type_free(&in_file);
    MPI_Type_free(&in_memory);
    free(buffer);
    return right;
}

static const Case *parse(const char *argument, int *bytes) {
    char name[32];
    if (sscanf(argument, "%31[^:]:%d", name, bytes) == 2 && *bytes >= 0)
        for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
            if (strcmp(CASES[i].name, name) == 0) return &CASES[i];
    fail("not a CASE:BYTES", argument);
    return NULL;
}

int main(int argc, char **argv) {
    int status = 0;
    begin_job(&argc, &argv, MPI_THREAD_SINGLE);
    plain = argc > 1 && strcmp(argv[1], "--plain") == 0;
    if (argc < 2 + plain) fail("files [--plain] MILLISECONDS CASE:BYTES...", "usage");
    if (!plain) MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    Flag *flags = size == 2 ? shared_memory(2 * sizeof *flags) : NULL;
    per_rank = shared_memory(size * sizeof *per_rank);
    remove_file();
    for (int i = 2 + plain, bytes; i < argc; i++) {
        const Case *chosen = parse(argv[i], &bytes);
        if (plain && !chosen->plain_step) continue;
        double seconds, before = flags ? hand_off(flags, rank) : 0;
        int right = measure(chosen, bytes, atof(argv[1 + plain]) / 1e3, &seconds);
        double after = flags ? hand_off(flags, rank) : 0;
        if (right) print_figure(chosen->name, bytes, seconds, before, after);
        else if (rank == 0) fprintf(stderr, "%s: the data is wrong\n", argv[i]);
        status |= !right;
    }
    MPI_Finalize();
    return status;
}

// What the benchmarks that run as MPI jobs have in common.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void fail(const char *problem, const char *subject) {
    fprintf(stderr, "rank %d: %s: %s\n", rank, subject, problem);
    MPI_Abort(WORLD, 1);
}

// Starts MPI, and prints what it calls itself.
static void begin_job(int *argc, char ***argv, int thread_level) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, provided;
    MPI_Init_thread(argc, argv, thread_level, &provided);
    if (provided < thread_level) fail("is not provided", "the level of thread support");
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Get_library_version(version, &length);
    char *remark = strstr(version, " (");
    if (remark) *remark = 0;
    if (rank == 0) printf("# %.*s\n", (int)strcspn(version, ",\n"), version);
}

// Zeroed memory that all ranks share with no MPI in the way: an open window would slow some of them down.
static void *shared_memory(size_t length) {
    char path[] = "/dev/shm/bench-XXXXXX";
    int file = rank == 0 ? mkstemp(path) : -1;
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
    if (rank != 0) file = open(path, O_RDWR);
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED || ftruncate(file, length)) fail("cannot be shared", path);
    close(file);
    MPI_Barrier(WORLD);
    if (rank == 0) unlink(path);
    return memory;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

// One line of output. `before` and `after` are the hand-off times, which only two ranks measure.
static void print_figure(const char *name, int bytes, double seconds, double before, double after) {
    if (rank != 0) return;
    printf("%s %d %.5f", name, bytes, seconds * 1e6);
    if (size == 2) printf(" %.5f %.5f", before, after);
    puts("");
    fflush(stdout);
}

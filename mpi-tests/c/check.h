// What every test program shares: start-up, expectations, and data that is never the same twice.
// Include it first. docs/testing.md lists the directives that a test's opening comment may hold.
#ifndef CHECK_H
#define CHECK_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
// Whether the calls that end in _c may be made.
#ifdef OPEN_MPI_ABI
#define HAS_LARGE_COUNTS 0
#else
#define HAS_LARGE_COUNTS 1
#endif
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

// Ends the job unless two integers are equal.
#define EXPECT(got, want) expect((long long)(got), (long long)(want), #got, __LINE__)
// Ends the job unless a condition holds.
#define EXPECT_TRUE(condition) expect(!!(condition), 1, #condition, __LINE__)
// Ends the job unless two strings are equal.
#define EXPECT_TEXT(got, want) expect_text(got, want, #got, __LINE__)
// Ends the job unless a call succeeds. By default a file's errors return.
#define OK(call) expect_success(call, #call, __LINE__)
// Ends the job unless a call returns an error of this class. See return_errors.
#define EXPECT_CLASS(call, want) expect(class_of(call), want, "the class of " #call, __LINE__)
// Ends the job unless a call returns an error of this class whose string holds `text`.
#define EXPECT_REFUSED(call, want, text) expect_refused(call, want, text, __LINE__)
// Ends the job unless a status has this source and tag, and counts this many items of a type.
#define EXPECT_STATUS(status, source, tag, count, type) expect_status(&(status), source, tag, count, type, __LINE__)
// Ends the job unless the bytes are those that fill wrote with this seed.
#define EXPECT_FILLED(data, bytes, seed) expect_filled(data, bytes, seed, __LINE__)

// This process's place in MPI_COMM_WORLD.
static int rank, size;

static inline void fail(void) {
    int started, finished;
    fflush(stdout);
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (started && !finished) MPI_Abort(WORLD, 1);
    exit(1);
}

static inline void expect(long long got, long long want, const char *what, int line) {
    if (got == want) return;
    printf("rank %d line %d: %s is %lld, want %lld\n", rank, line, what, got, want);
    fail();
}

static inline void expect_text(const char *got, const char *want, const char *what, int line) {
    if (strcmp(got, want) == 0) return;
    printf("rank %d line %d: %s is \"%s\", want \"%s\"\n", rank, line, what, got, want);
    fail();
}

static inline void expect_status(MPI_Status *status, int source, int tag, int count, MPI_Datatype type, int line) {
    int got = -1;
    MPI_Get_count(status, type, &got);
    expect(status->MPI_SOURCE, source, "the status's source", line);
    expect(status->MPI_TAG, tag, "the status's tag", line);
    expect(got, count, "the status's count", line);
}

static inline int class_of(int code) {
    int class = -1;
    MPI_Error_class(code, &class);
    return class;
}

static inline void expect_success(int code, const char *call, int line) {
    char message[MPI_MAX_ERROR_STRING];
    int length;
    if (code == MPI_SUCCESS) return;
    MPI_Error_string(code, message, &length);
    printf("rank %d line %d: %s failed: %s\n", rank, line, call, message);
    fail();
}

static inline void expect_refused(int code, int class, const char *text, int line) {
    char message[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, message, &length);
    if (class_of(code) == class && strstr(message, text)) return;
    printf("rank %d line %d: the error is \"%s\", want class %d and \"%s\"\n", rank, line, message, class, text);
    fail();
}

// Errors that belong to no communicator go to MPI_COMM_SELF since MPI 4, and to MPI_COMM_WORLD before.
static inline void return_errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

// Has no short period, so a chunk that lands at the wrong offset is noticed.
static inline unsigned char filler(size_t index, unsigned seed) {
    uint32_t mixed = ((uint32_t)index + seed * 0x85ebca6bu) * 0x9e3779b1u;
    return (unsigned char)(mixed >> 24 ^ mixed >> 11);
}

static inline void fill(void *data, size_t bytes, unsigned seed) {
    for (size_t i = 0; i < bytes; i++) ((unsigned char *)data)[i] = filler(i, seed);
}

static inline void expect_filled(const void *data, size_t bytes, unsigned seed, int line) {
    for (size_t i = 0; i < bytes; i++) {
        unsigned char got = ((const unsigned char *)data)[i];
        if (got == filler(i, seed)) continue;
        printf("rank %d line %d: byte %zu of %zu is %d, want %d\n", rank, line, i, bytes, got, filler(i, seed));
        fail();
    }
}

static inline void find_place(void) {
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

// Starts MPI and sets rank and size.
static inline void begin(void) {
    MPI_Init(NULL, NULL);
    find_place();
}

// Starts MPI with MPI_THREAD_MULTIPLE and sets rank and size.
static inline void begin_threads(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    find_place();
    EXPECT(provided, MPI_THREAD_MULTIPLE);
}

// Finishes MPI and prints "ok" once every rank has come this far. Returns the exit status.
static inline int end(void) {
    MPI_Barrier(WORLD);
    MPI_Finalize();
    if (rank == 0) puts("ok");
    return 0;
}

#endif

// Ends the job while other threads hold the C library's locks. It leaves "saved" unflushed in the file `results`,
// and "last words" in stdout. The argument says how it ends: abort, error, signal or early (before MPI_Init).
#include "check.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

static void *read_for_ever(void *stream) {
    char line[80];
    return fgets(line, sizeof line, stream);
}

static void *hold_for_ever(void *stream) {
    flockfile(stream);
    for (;;) pause();
}

// Waits behind the reader, and meanwhile holds the list of streams.
static void *flush_all(void *unused) {
    fflush(NULL);
    return unused;
}

static void occupy(FILE *stream, void *(*how)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, how, stream);
    while (ftrylockfile(stream) == 0) funlockfile(stream), usleep(1000);
}

// A stream with a byte to flush, on a pipe that is full and cannot grow.
static void clog(void) {
    int ends[2];
    static char block[4096];
    EXPECT(pipe2(ends, O_NONBLOCK), 0);
    fcntl(ends[1], F_SETPIPE_SZ, 1 << 20);
    while (write(ends[1], block, sizeof block) > 0) {}
    fcntl(ends[1], F_SETFL, 0);
    fputc('x', fdopen(ends[1], "w"));
}

static void on_signal(int number) {
    MPI_Abort(WORLD, number == SIGUSR1 ? 7 : 1);
}

int main(int argc, char **argv) {
    int ends[2];
    pthread_t thread;
    EXPECT(argc, 2);
    if (strcmp(argv[1], "early")) begin_threads();
    if (rank != 0) return end();

    fputs("saved", fopen("results", "w"));
    fputs("last words", stdout);
    clog();
    EXPECT(pipe(ends), 0);
    occupy(fdopen(ends[0], "r"), read_for_ever);
    occupy(stdout, hold_for_ever);
    occupy(stderr, hold_for_ever);
    pthread_create(&thread, NULL, flush_all, NULL);
    usleep(50000);

    if (!strcmp(argv[1], "error")) MPI_Send(NULL, 0, MPI_INT, size, 0, WORLD);
    if (!strcmp(argv[1], "signal")) {
        struct sigaction action = {.sa_handler = on_signal};
        sigfillset(&action.sa_mask);
        sigaction(SIGUSR1, &action, NULL);
        raise(SIGUSR1);
    }
    MPI_Abort(WORLD, 7);
}

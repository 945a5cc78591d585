// How patterns.c and calls.c time a step, and their main loop.
#include "hand_off.h"
#include "job.h"

enum { BATCHES = 7, LARGE = 128 << 10, WARM_UP_BYTES = 400 << 20, LEAST_ROOM = 150 << 20 };

// The size that the figure is for.
static int bytes;

// Two buffers from malloc, with `room` bytes each. As in OSU and in most programs, all figures use the same ones.
static void take_buffers(size_t room, char **out, char **in) {
    static char *kept[2];
    static size_t kept_room;
    if (room > kept_room) {
        kept_room = room > LEAST_ROOM ? room : LEAST_ROOM;
        for (int i = 0; i < 2; i++) free(kept[i]), kept[i] = malloc(kept_room);
    }
    *out = kept[0], *in = kept[1];
}

// Takes so many steps, of which the first has this number.
typedef void Steps(long first, long count);

// The slowest rank's time, which every rank learns, so that all decide alike how to go on.
static double batch(Steps *take, long steps) {
    static long next;
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    take(next, steps);
    double seconds = MPI_Wtime() - start;
    next += steps;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

// Takes a program's first few hundred large messages, over which an MPI may spread what it sets up for a buffer.
static void warm_up(Steps *take, double allowed) {
    long steps = 2 + (8 << 20) / bytes / 2 * 2;
    double spent = 0;
    for (long moved = 0; moved < WARM_UP_BYTES && spent < 16 * allowed; moved += steps * bytes) spent += batch(take, steps);
}

// Warms up while it finds a batch that takes a tenth of the time allowed, then gives the median batch's step.
static double seconds_per_step(Steps *take, double allowed) {
    double samples[BATCHES], spent = 0;
    long steps = 2;
    int count = 0;
    double seconds = batch(take, steps);
    if (seconds > 4 * allowed) return batch(take, steps) / steps;
    if (bytes >= LARGE) warm_up(take, allowed);
    // A long batch is tried again, or a cost that an MPI pays once would leave all later ones too short.
    for (int tries = 0; tries < 2; tries++)
        while ((seconds = batch(take, steps)) < allowed / 40) steps *= 4;
    steps = 2 + (long)(steps * allowed / 10 / seconds) / 2 * 2;
    for (; count < BATCHES && (count < 3 || spent < allowed); count++) spent += samples[count] = batch(take, steps);
    qsort(samples, count, sizeof *samples, ascending);
    return samples[count / 2] / steps;
}

// Prints a figure for each NAME:BYTES that follows the milliseconds in `argv`.
static void print_figures(int argc, char **argv, double (*measure)(const char *name, double allowed)) {
    Flag *flags = size == 2 ? shared_memory(2 * sizeof *flags) : NULL;
    for (int i = 2; i < argc; i++) {
        char name[32];
        if (sscanf(argv[i], "%31[^:]:%d", name, &bytes) != 2 || bytes < 0) fail("not a NAME:BYTES", argv[i]);
        double before = flags ? hand_off(flags, rank) : 0;
        double seconds = measure(name, atof(argv[1]) / 1e3);
        // A rank that leaves MPI for the flags must owe the other nothing.
        MPI_Barrier(WORLD);
        double after = flags ? hand_off(flags, rank) : 0;
        print_figure(name, bytes, seconds, before, after);
    }
}

// How long a cache line takes to pass between the two cores in use. A hypervisor that moves a virtual core
// changes this fivefold, and every figure with it, so it is measured around each figure.
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

typedef struct { _Alignas(128) _Atomic long value; } Flag;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

// Both processes call this with the same two flags, as side 0 and side 1. Microseconds, the best of five batches.
static double hand_off(Flag *flags, int side) {
    enum { ROUND_TRIPS = 100 };
    static long turn;
    double best = 1e9;
    for (int batch = 0; batch < 5; batch++) {
        double start = now();
        for (int i = 0; i < ROUND_TRIPS; i++) {
            turn++;
            if (side == 0) atomic_store_explicit(&flags[0].value, turn, memory_order_release);
            for (long spins = 0; flags[!side].value < turn; spins++)
                if (spins > 100000) sched_yield();
            if (side == 1) atomic_store_explicit(&flags[1].value, turn, memory_order_release);
        }
        double time = (now() - start) / ROUND_TRIPS / 2 * 1e6;
        if (time < best) best = time;
    }
    return best;
}

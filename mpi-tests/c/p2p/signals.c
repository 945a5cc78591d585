// ranks: 2
// also: nocma
// A timer that keeps interrupting system calls, as a profiler's does, breaks no start-up, transfer or wait.
#include "p2p.h"
#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t ticks;

static void tick(int signal) { ticks += signal == SIGALRM; }

int main(void) {
    struct sigaction without_restart = {.sa_handler = tick};
    struct itimerval often = {{0, 500}, {0, 500}};
    sigaction(SIGALRM, &without_restart, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    begin();
    for (int round = 0; round < 2 * LENGTH(SIZES); round++) {
        if (rank == round % 2) {
            for (int until = ticks + 30; ticks < until;) pause();
            send_filled(1 - rank, 0, SIZES[round / 2], round);
        } else EXPECT_MESSAGE(1 - rank, 0, SIZES[round / 2], round);
    }
    return end();
}

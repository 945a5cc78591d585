// A limit on file sizes and a ban on the kernel's copies may come at any time, amid a storm of signals.
// ranks: 2
// only: shm
#include "workout.h"

#include "../refuse_copies.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

static void ignore(int signal) {
    (void)signal;
}

int main(void) {
    struct rlimit limit = {0, 0};
    int errors[] = {ENOMEM, EFAULT, ESRCH};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    begin();
    pass_messages();
    EXPECT(setrlimit(RLIMIT_FSIZE, &limit), 0);
    for (int i = 0; i < LENGTH(errors); i++) {
        EXPECT(refuse_copies(errors[i]), 0);
        EXPECT(work_out(), size);
    }
    return end();
}

// ranks: 1
// halyard: other MPIs are not safe in a signal handler
// A signal handler completes generalized requests, whether the wait is polling or asleep at that moment.
#include "../check.h"

#include <signal.h>
#include <sys/time.h>

static MPI_Request pending;
static int freed;

static int query(void *unused, MPI_Status *status) { return MPI_Status_set_cancelled(status, 0); }
static int release(void *unused) { return freed++, MPI_SUCCESS; }
static int cancel(void *unused, int is_complete) { return MPI_SUCCESS; }
static void complete(int unused) { MPI_Grequest_complete(pending); }

int main(void) {
    begin();
    signal(SIGALRM, complete);
    for (int round = 0; round < 200; round++) {
        MPI_Request request;
        MPI_Grequest_start(query, release, cancel, NULL, &request);
        pending = request;
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 1 + round * 25}}, NULL);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(freed, round + 1);
    }
    return end();
}

// Ranks whose first thread ends once MPI runs are not taken for lost, and are reached while they compute.
// ranks: 2
// only: shm
// limit: 30
#include "first_thread.h"

#include <sys/stat.h>

static void await(const char *name) {
    while (access(name, F_OK) != 0) usleep(1000);
}

static void *work(void *unused) {
    static char data[WORKOUT_BYTES];
    MPI_Request request;
    begin();
    sem_post(&started);
    pthread_join(first, NULL);
    if (rank == 0) {
        await("ended");
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
        mkdir("sent", 0700);
        // Long enough for the other to check that this rank lives.
        usleep(500000);
        fill(data, sizeof data, 1);
        MPI_Isend(data, sizeof data, MPI_BYTE, 1, 1, WORLD, &request);
        await("received");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        mkdir("ended", 0700);
        await("sent");
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(data, sizeof data, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        EXPECT_FILLED(data, sizeof data, 1);
        mkdir("received", 0700);
    }
    EXPECT(work_out(), size);
    end();
    return unused;
}

int main(void) { hand_over_to(work, 1); }

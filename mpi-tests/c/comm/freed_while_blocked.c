// ranks: 2
// env: MALLOC_PERTURB_=165
// env: GLIBC_TUNABLES=glibc.malloc.tcache_count=0
// A communicator, datatype and operation outlive their handles while another thread is blocked on them.
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>

enum { ALLGATHER, ALLTOALL, ALLREDUCE, PROBE, WAYS };
static MPI_Comm comm;
static MPI_Datatype spaced;
static MPI_Op add;
static atomic_int is_calling;

static void add_spaced(void *in, void *inout, int *count, MPI_Datatype *type) {
    for (int i = 0; i < *count; i++) ((int *)inout)[2 * i] += ((int *)in)[2 * i];
}

static void *call(void *argument) {
    int way = (int)(intptr_t)argument, mine[4] = {rank + 1, -1, rank + 1, -1}, all[4] = {0};
    MPI_Status status;
    is_calling = 1;
    switch (way) {
    case ALLGATHER: MPI_Allgather(mine, 1, spaced, all, 1, spaced, comm); break;
    case ALLTOALL: MPI_Alltoall(mine, 1, spaced, all, 1, spaced, comm); break;
    case ALLREDUCE: MPI_Allreduce(mine, all, 2, spaced, add, comm); break;
    case PROBE:
        if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 7, comm);
        else {
            MPI_Message message;
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &message, &status);
            EXPECT_STATUS(status, 1, 7, 0, MPI_INT);
            MPI_Mrecv(NULL, 0, MPI_INT, &message, &status);
        }
        return NULL;
    }
    EXPECT(all[0], way == ALLREDUCE ? 3 : 1);
    EXPECT(all[2], way == ALLREDUCE ? 3 : 2);
    EXPECT(all[1] | all[3], 0);
    return NULL;
}

static void free_all(void) {
    MPI_Type_free(&spaced);
    MPI_Op_free(&add);
    MPI_Comm_free(&comm);
}

int main(void) {
    begin_threads();
    for (intptr_t way = 0; way < WAYS; way++) {
        MPI_Comm_dup(WORLD, &comm);
        MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
        MPI_Type_commit(&spaced);
        MPI_Op_create(add_spaced, 1, &add);
        // Enough use for the communicator to get its shared memory.
        for (int i = 0; i < 100; i++) MPI_Barrier(comm);
        if (rank == 0) {
            pthread_t thread;
            is_calling = 0;
            EXPECT(pthread_create(&thread, NULL, call, (void *)way), 0);
            while (!is_calling) usleep(1000);
            usleep(300000);
            free_all();
            MPI_Barrier(WORLD);
            pthread_join(thread, NULL);
        } else {
            MPI_Barrier(WORLD);
            call((void *)way);
            free_all();
        }
    }
    return end();
}

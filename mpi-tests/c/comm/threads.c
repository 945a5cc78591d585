// ranks: 3
// Threads make and free communicators, datatypes and attributes at once, and start in another order on each rank.
#include "comms.h"
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 5 };
static MPI_Comm parents[THREADS];
static MPI_Group backwards;

static void *work(void *argument) {
    int thread = (intptr_t)argument, key, found;
    usleep((thread + rank) % THREADS * 2000);
    for (int round = 0; round < ROUNDS; round++) {
        void *value;
        MPI_Comm comm;
        MPI_Datatype type;
        MPI_Request request;
        // Here the threads share a parent, and only the tag tells their calls apart.
        MPI_Comm_create_group(WORLD, backwards, thread, &comm);
        MPI_Allreduce(&thread, &found, 1, MPI_INT, MPI_SUM, comm);
        EXPECT(found, size * thread);
        EXPECT_REACHES(comm, size, size - 1, -1);
        MPI_Comm_split(parents[thread], rank % 2, 0, &comm);
        EXPECT_REACHES(comm, with_parity(rank % 2), rank % 2, 2);
        MPI_Comm_idup(parents[thread], &comm, &request);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, &key);
        MPI_Type_contiguous(thread, MPI_INT, &type);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_REACHES(comm, size, 0, 1);
        MPI_Comm_get_attr(MPI_COMM_SELF, key, &value, &found);
        EXPECT_TRUE(found && value == &key);
        MPI_Comm_delete_attr(MPI_COMM_SELF, key);
        MPI_Comm_free_keyval(&key);
        MPI_Type_size(type, &found);
        EXPECT(found, thread * sizeof(int));
        MPI_Type_free(&type);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    begin_threads();
    backwards = range_of(WORLD, size - 1, 0, -1);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &parents[i]);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return end();
}

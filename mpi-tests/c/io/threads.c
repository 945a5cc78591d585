// ranks: 2
// halyard: MPICH hangs
// Threads use files of their own at once, collective calls included, and share one file and its pointers.
#include "forms.h"

#include <pthread.h>

enum { THREADS = 3, MINE = 500, RECORDS = 100 };

static MPI_Comm comms[THREADS];
static MPI_File common;

static void *own_file(void *argument) {
    int thread = (intptr_t)argument, out[MINE], in[MINE];
    char name[16];
    sprintf(name, "thread%d", thread);
    MPI_File file = open_file(comms[thread], name, SCRATCH);
    view_in_turn(file, 0, 2, MPI_INT);
    EACH_PRIVATE_FORM(form) {
        unsigned seed = (form * THREADS + thread) * size + rank;
        fill(out, sizeof out, seed);
        OK(transfer((struct access){file, form, WRITE, 0, 0, out, MINE, MPI_INT}, NO_STATUS));
        OK(transfer((struct access){file, form, READ, 0, 0, in, MINE, MPI_INT}, NO_STATUS));
        EXPECT_FILLED(in, sizeof in, seed);
    }
    OK(MPI_File_close(&file));
    return NULL;
}

static void *through_shared_pointer(void *argument) {
    for (int i = 0; i < RECORDS; i++) {
        int record = (rank * THREADS + (intptr_t)argument) * RECORDS + i;
        OK(transfer((struct access){common, i % 2 ? SHARED : I_SHARED, WRITE, 0, 0, &record, 1, MPI_INT}, NO_STATUS));
    }
    return NULL;
}

static void *through_own_pointer(void *argument) {
    for (int i = 0; i < RECORDS; i++) {
        int record = (rank * THREADS + (intptr_t)argument) * RECORDS + i;
        OK(MPI_File_write(common, &record, 1, MPI_INT, NO_STATUS));
    }
    return NULL;
}

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) EXPECT(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void each_record_lands_once(void *(*work)(void *), int is_atomic) {
    int count = size * THREADS * RECORDS, records[count], seen[count];
    common = scratch();
    OK(MPI_File_set_atomicity(common, is_atomic));
    if (work == through_own_pointer) view_in_turn(common, 0, 1, MPI_INT);
    in_threads(work);
    settle(common);
    view_plain(common, MPI_INT);
    EXPECT(size_of(common), sizeof records);
    OK(MPI_File_read(common, records, count, MPI_INT, NO_STATUS));
    memset(seen, 0, sizeof seen);
    for (int i = 0; i < count; i++) EXPECT_TRUE(records[i] >= 0 && records[i] < count && seen[records[i]]++ == 0);
    close_file(&common);
}

int main(void) {
    begin_threads();
    watch_directory();
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    in_threads(own_file);
    for (int i = 0; i < THREADS; i++) MPI_Comm_free(&comms[i]);
    for (int is_atomic = 0; is_atomic < 2; is_atomic++) {
        each_record_lands_once(through_shared_pointer, is_atomic);
        each_record_lands_once(through_own_pointer, is_atomic);
    }
    return end_io();
}

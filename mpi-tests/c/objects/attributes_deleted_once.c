// ranks: 1
// halyard: MPICH runs a delete callback again when it deletes its own attribute
// Each value is deleted once, and not copied afterwards, whatever callbacks and other threads do meanwhile.
#include "check.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 3, TURNS = 200 };
static atomic_int deletions[THREADS][TURNS];
static int key;

static int count_deletion(MPI_Comm comm, int keyval, void *value, void *extra) {
    (void)comm, (void)keyval, (void)extra;
    ++*(atomic_int *)value;
    sched_yield();
    return MPI_SUCCESS;
}

static void *set_often(void *counters) {
    for (int i = 0; i < TURNS; i++) MPI_Comm_set_attr(WORLD, key, (atomic_int *)counters + i);
    return NULL;
}

static void threads_replace_one_attribute(void) {
    pthread_t threads[THREADS];
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &key, NULL);
    for (int t = 0; t < THREADS; t++) EXPECT(pthread_create(&threads[t], NULL, set_often, deletions[t]), 0);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    MPI_Comm_delete_attr(WORLD, key);
    for (int t = 0; t < THREADS; t++)
        for (int i = 0; i < TURNS; i++) EXPECT(deletions[t][i], 1);
    MPI_Comm_free_keyval(&key);
}

static int delete_again(MPI_Comm comm, int keyval, void *value, void *extra) {
    (void)extra;
    EXPECT(++*(int *)value, 1);
    return MPI_Comm_delete_attr(comm, keyval);
}

static int delete_the_other(MPI_Comm comm, int keyval, void *extra, void *value, void *copy, int *flag) {
    (void)keyval, (void)extra, (void)value, (void)copy;
    *flag = 0;
    return MPI_Comm_delete_attr(comm, key);
}

static void callbacks_delete_attributes(void) {
    int first, count = 0, found;
    void *value;
    MPI_Comm copy;
    MPI_Comm_create_keyval(delete_the_other, MPI_COMM_NULL_DELETE_FN, &first, NULL);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete_again, &key, NULL);
    MPI_Comm_set_attr(WORLD, first, NULL);
    MPI_Comm_set_attr(WORLD, key, &count);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_get_attr(copy, key, &value, &found);
    EXPECT_TRUE(!found && count == 1);
    MPI_Comm_free(&copy);
}

int main(void) {
    begin_threads();
    threads_replace_one_attribute();
    callbacks_delete_attributes();
    return end();
}

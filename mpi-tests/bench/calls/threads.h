// The calls of calls.c under MPI_THREAD_MULTIPLE. A step's number is that of the thread that takes it.
#include <pthread.h>

enum { MAX_THREADS = 2 };

static int threads;
static MPI_Comm own[MAX_THREADS];
static void (*thread_step)(long);
static long thread_steps;

static void *take_in_one_thread(void *thread) {
    for (long i = 0; i < thread_steps; i++) thread_step((long)thread);
    return NULL;
}

static void take_in_threads(long first, long count) {
    pthread_t others[MAX_THREADS];
    thread_steps = count;
    for (long i = 1; i < threads; i++) pthread_create(&others[i], NULL, take_in_one_thread, (void *)i);
    take_in_one_thread(NULL);
    for (long i = 1; i < threads; i++) pthread_join(others[i], NULL);
}

static void begin_threads(int count, void (*step)(long)) {
    threads = count, thread_step = step;
    for (int i = 0; i < threads; i++) MPI_Comm_dup(WORLD, &own[i]);
}

static void end_threads(void) {
    for (int i = 0; i < threads; i++) MPI_Comm_free(&own[i]);
}

static void thread_send(long thread) {
    ROUND_TRIP(MPI_Send(out + thread * bytes, bytes, MPI_BYTE, peer, 0, own[thread]),
               MPI_Recv(in + thread * bytes, bytes, MPI_BYTE, peer, 0, own[thread], MPI_STATUS_IGNORE));
}

static void thread_allreduce(long thread) {
    MPI_Allreduce(out + thread * bytes, in + thread * bytes, COUNT, MPI_DOUBLE, MPI_SUM, own[thread]);
}

static void one_sends(void) { begin_threads(1, thread_send); }
static void two_send(void) { begin_threads(2, thread_send); }
static void one_reduces(void) { begin_threads(1, thread_allreduce); }
static void two_reduce(void) { begin_threads(2, thread_allreduce); }

static const Call THREADS[] = {
    {"threads-1-send", NULL, one_sends, end_threads},
    {"threads-2-send", NULL, two_send, end_threads},
    {"threads-1-allreduce", NULL, one_reduces, end_threads},
    {"threads-2-allreduce", NULL, two_reduce, end_threads},
    {NULL},
};

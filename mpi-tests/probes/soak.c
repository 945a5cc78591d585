// Mixed traffic whose data is checked, for `cargo xtask soak`: soak MODE SEED. Prints "ok" at the end.
//   pause    ranks sleep at random, and in some runs a thread outside MPI holds the job up
//   die      one rank is killed at a random moment, which may come before MPI_Init has returned
//   survive  one or two ranks are killed at random moments, and the others recover
#include "../c/check.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

enum { MAX_RANKS = 8, MAX_BYTES = 200000, STEPS = 30 };
static unsigned char out[MAX_BYTES], in[MAX_BYTES];
static unsigned seed;
static int pauses;
static MPI_Win window;

// The same on every rank.
static unsigned draw(unsigned what, unsigned bound) {
    uint64_t bits = ((uint64_t)seed << 32 | what) * 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    return (unsigned)((bits ^ bits >> 27) * 0x94d049bb133111ebu >> 33) % bound;
}

// A timer strikes between any two instructions, as a real death does.
static void die_within(unsigned microseconds, unsigned what) {
    timer_t timer;
    struct sigevent kill = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value.tv_nsec = 1 + draw(what, microseconds * 1000)};
    EXPECT(timer_create(CLOCK_MONOTONIC, &kill, &timer) || timer_settime(timer, 0, &when, NULL), 0);
}

// Whether a call worked. Only a death, or the revocation that follows one, may make it fail.
static int worked(int code) {
    char text[MPI_MAX_ERROR_STRING];
    int length, class = class_of(code);
    if (class == MPI_SUCCESS) return 1;
    if (class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED) return 0;
    MPI_Error_string(code, text, &length);
    EXPECT_TEXT(text, "an error that a death explains");
    return 0;
}

// Whoever holds the lock finds its own data. A rank that dies with it must not keep the others out.
static void use_window(int target, unsigned key) {
    enum { BYTES = 512 };
    if (!worked(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window))) return;
    fill(out, BYTES, key + rank);
    int whole = worked(MPI_Put(out, BYTES, MPI_BYTE, target, 0, BYTES, MPI_BYTE, window)) &&
                worked(MPI_Win_flush(target, window)) &&
                worked(MPI_Get(in, BYTES, MPI_BYTE, target, 0, BYTES, MPI_BYTE, window));
    if (worked(MPI_Win_unlock(target, window)) && whole) EXPECT_FILLED(in, BYTES, key + rank);
}

static int step(MPI_Comm comm, unsigned key) {
    static const int lengths[] = {8, 700, 20000, MAX_BYTES};
    int me, count, bytes = lengths[draw(key, 4)], mine[MAX_RANKS], theirs[MAX_RANKS];
    MPI_Request request;
    MPI_Status status;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &count);
    int root = draw(key + 1, count), next = (me + 1) % count, previous = (me + count - 1) % count;
    if (pauses && draw(key + 2, 6) == 0 && draw(key + 3, count) == (unsigned)me) usleep(draw(key + 4, 20000));
    for (int i = 0; i < count; i++) mine[i] = (int)(key % 1000) + me * MAX_RANKS + i;

    switch (draw(key + 5, 7)) {
    case 0:
        fill(out, bytes, key + me);
        if (!worked(MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, previous, 0, comm, &status))) return 0;
        EXPECT_FILLED(in, bytes, key + previous);
        return 1;
    case 1:
        fill(out, bytes, key + me);
        if (me != root) return worked(MPI_Ssend(out, bytes, MPI_BYTE, root, key / 8 % STEPS + 1, comm));
        for (int i = 1; i < count; i++) {
            if (!worked(MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, key / 8 % STEPS + 1, comm, &status))) return 0;
            EXPECT_FILLED(in, bytes, key + status.MPI_SOURCE);
        }
        return 1;
    case 2:
        fill(in, bytes, key + me);
        if (!worked(MPI_Bcast(in, bytes, MPI_BYTE, root, comm))) return 0;
        EXPECT_FILLED(in, bytes, key + root);
        return 1;
    case 3:
        // Enough of them that the communicator moves to shared memory.
        for (int i = 0; i < 6; i++) {
            if (!worked(MPI_Allreduce(mine, theirs, 1, MPI_INT, MPI_MAX, comm))) return 0;
            EXPECT(theirs[0], key % 1000 + (count - 1) * MAX_RANKS);
        }
        return 1;
    case 4:
        if (!worked(MPI_Alltoall(mine, 1, MPI_INT, theirs, 1, MPI_INT, comm))) return 0;
        for (int i = 0; i < count; i++) EXPECT(theirs[i], key % 1000 + i * MAX_RANKS + me);
        return 1;
    case 5:
        if (!worked(MPI_Iallgather(mine, 1, MPI_INT, theirs, 1, MPI_INT, comm, &request))) return 0;
        if (!worked(MPI_Wait(&request, &status))) return 0;
        for (int i = 0; i < count; i++) EXPECT(theirs[i], key % 1000 + i * MAX_RANKS);
        return 1;
    default:
        use_window(draw(key + 6, size), key);
        return 1;
    }
}

static int steps(MPI_Comm comm, unsigned epoch) {
    for (unsigned i = 0; i < STEPS; i++)
        if (!step(comm, (epoch * STEPS + i) * 8)) return 0;
    return 1;
}

// Goes on until a whole epoch has worked among the survivors, and returns this rank's place among them.
static int survive(int victims) {
    MPI_Comm comm, smaller;
    int first = draw(1, size), place, count;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    if ((rank + size - first) % size < victims) die_within(8000, 2 + rank);
    for (unsigned epoch = 1;; epoch++) {
        int flag = steps(comm, epoch);
        if (!flag) MPIX_Comm_revoke(comm);
        MPI_Comm_size(comm, &count);
        if (worked(MPIX_Comm_agree(comm, &flag)) && flag) {
            if (count == size - victims) break;
            continue;
        }
        EXPECT(MPIX_Comm_shrink(comm, &smaller), MPI_SUCCESS);
        MPI_Comm_free(&comm);
        comm = smaller;
    }
    MPI_Comm_rank(comm, &place);
    return place;
}

static void *release_everyone(void *unused) {
    usleep(draw(1, 20000));
    for (int to = 0; to < size; to++) MPI_Send(NULL, 0, MPI_BYTE, to, 99, WORLD);
    return unused;
}

static void await_thread(void) {
    pthread_t thread;
    if (rank == 0) pthread_create(&thread, NULL, release_everyone, NULL);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 99, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    void *memory;
    if (argc != 3) return 2;
    seed = (unsigned)strtoul(argv[2], NULL, 10);
    pauses = !strcmp(argv[1], "pause");
    int dies = !strcmp(argv[1], "die"), has_thread = pauses && draw(0, 4) == 0;
    if (dies && (int)draw(1, atoi(getenv("PMI_SIZE"))) == atoi(getenv("PMI_RANK"))) die_within(40000, 2);
    if (has_thread) begin_threads();
    else begin();
    if (draw(9, 2)) MPI_Win_allocate(4096, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    else MPI_Win_create(malloc(4096), 4096, 1, MPI_INFO_NULL, WORLD, &window);

    int place = rank;
    if (has_thread) await_thread();
    if (pauses) steps(WORLD, 1);
    else if (!dies) place = survive(1 + draw(0, 2));
    for (unsigned epoch = 1; dies; epoch++) steps(WORLD, epoch);
    worked(MPI_Win_free(&window));
    MPI_Finalize();
    if (place == 0) puts("ok");
    return 0;
}

// Programs that hang or nearly do, chosen by the first argument. Those that can finish print "ok".
#include "../c/check.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

enum { LARGE = 1 << 20, PAUSE_US = 1500000 };
static char data[LARGE];

static void receive(int from, int tag, MPI_Comm comm) { MPI_Recv(data, LARGE, MPI_CHAR, from, tag, comm, MPI_STATUS_IGNORE); }
static void send(int bytes, int to, int tag) { MPI_Send(data, bytes, MPI_CHAR, to, tag, WORLD); }

static void ring(void) { receive((rank + 1) % size, 7, WORLD); }

static void wrong_tag(void) {
    if (rank == 0) send(4, 1, 8);
    receive(1 - rank, 7, WORLD);
}

static void wrong_comm(void) {
    MPI_Comm halo;
    MPI_Comm_dup(WORLD, &halo);
    MPI_Comm_set_name(halo, "halo");
    if (rank == 0) send(4, 1, 7);
    else receive(0, 7, halo);
}

static void exchange(int bytes) {
    send(bytes, 1 - rank, 3);
    receive(1 - rank, 3, WORLD);
}
static void large_sends(void) { exchange(LARGE); }
static void small_sends(void) { exchange(4); }

static void collectives(void) {
    if (rank == size - 1) MPI_Bcast(data, 4, MPI_CHAR, 0, WORLD);
    else MPI_Barrier(WORLD);
}

// After many collectives a communicator's ranks wait on shared memory, not for messages.
static void missed_barrier(void) {
    for (int i = 0; i < 40; i++) MPI_Barrier(WORLD);
    if (rank == 1) MPI_Probe(0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void two_requests(void) {
    MPI_Request requests[2];
    MPI_Irecv(data, 4, MPI_CHAR, MPI_ANY_SOURCE, 5, WORLD, &requests[0]);
    MPI_Issend(data + 4, 4, MPI_CHAR, (rank + 1) % size, 6, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void never_ready(void) {
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(data, 2, 4, MPI_CHAR, 1, 5, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 2, 4, MPI_CHAR, 0, 5, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void early_detach(void) {
    static char room[LARGE + MPI_BSEND_OVERHEAD];
    void *address;
    int bytes;
    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend(data, LARGE, MPI_CHAR, 1 - rank, 3, WORLD);
    MPI_Buffer_detach(&address, &bytes);
}

static void roots(void) { MPI_Bcast(data, 4, MPI_CHAR, rank, WORLD); }

static void leftovers(void) {
    MPI_Request request;
    MPI_Buffer_attach(data + 64, 1024);
    if (rank == 0) MPI_Bsend(data, 12, MPI_CHAR, 1, 4, WORLD);
    else MPI_Irecv(data, 4, MPI_CHAR, 0, 9, WORLD, &request);
}

// Too long to leave at once. MPI_Finalize detaches the buffer.
static void undetached(void) {
    static char message[1 << 20], room[sizeof message + MPI_BSEND_OVERHEAD];
    MPI_Buffer_attach(room, sizeof room);
    if (rank == 0) MPI_Bsend(message, sizeof message, MPI_CHAR, 1, 0, WORLD);
    else MPI_Recv(message, sizeof message, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

// Rank 0 does this, and then lets the others go on.
static void hold_up(void (*action)(void)) {
    if (rank == 0) action();
    MPI_Bcast(data, 4, MPI_CHAR, 0, WORLD);
}
static void nap(void) { usleep(PAUSE_US); }
static void slow(void) { hold_up(nap); }

static void await_file(void) {
    puts("waiting");
    fflush(stdout);
    while (access("go", F_OK)) usleep(10000);
}
static void gated(void) { hold_up(await_file); }

// Rank 0 computes, rank 1 stops, rank 2 polls, and the others block.
static void everything(void) {
    MPI_Request request;
    if (rank == 0) pause();
    if (rank == 1) raise(SIGSTOP);
    MPI_Irecv(data, 4, MPI_CHAR, 0, 2, WORLD, &request);
    for (int done = 0; rank == 2 && !done; usleep(1000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *send_when_let(void *unused) {
    await_file();
    for (int to = 0; to < size; to++) send(4, to, 1);
    return unused;
}

static void *receive_in_vain(void *unused) {
    receive(1 - rank, 2, WORLD);
    return unused;
}

static void with_thread(void *(*work)(void *)) {
    pthread_t thread;
    if (rank == 0) pthread_create(&thread, NULL, work, NULL);
    receive(0, 1, WORLD);
    if (rank == 0) pthread_join(thread, NULL);
}
static void threads_late(void) { with_thread(send_when_let); }
static void threads_blocked(void) { with_thread(receive_in_vain); }

static sem_t own_gate, *gate = &own_gate;
static void open_gate(int unused) { sem_post(gate); }

static void *send_past_gate(void *unused) {
    while (sem_wait(gate)) continue;
    for (int to = 0; to < size; to++) send(4, to, 1);
    return unused;
}

// The gate stays shut, and an alarm with no handler would only kill the rank.
static void idle_pool(void) {
    pthread_t worker;
    for (int i = 0; i < 3; i++) pthread_create(&worker, NULL, send_past_gate, NULL);
    alarm(1000);
    ring();
}
static void threads_idle(void) { idle_pool(); }

static void *receive_on_thread(void *unused) {
    ring();
    return unused;
}

static void threads_joined(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, receive_on_thread, NULL);
    pthread_join(thread, NULL);
}

static void open_gate_when_let(int signal) {
    if (access("go", F_OK) == 0) open_gate(signal);
}

static void threads_alarm(void) {
    signal(SIGALRM, open_gate_when_let);
    if (rank == 0) setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
    with_thread(send_past_gate);
}

static void threads_timer(void) {
    timer_t timer;
    signal(SIGALRM, open_gate_when_let);
    EXPECT(timer_create(CLOCK_MONOTONIC, NULL, &timer), 0);
    if (rank == 0) timer_settime(timer, 0, &(struct itimerspec){{0, 50000000}, {0, 50000000}}, NULL);
    with_thread(send_past_gate);
}

static void threads_forked(void) {
    gate = mmap(NULL, sizeof *gate, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(gate, 1, 0);
    if (rank == 0 && fork() == 0) await_file(), open_gate(0), _exit(0);
    with_thread(send_past_gate);
}

static void threads_sigchld(void) {
    signal(SIGCHLD, open_gate);
    if (rank == 0 && fork() == 0) await_file(), _exit(0);
    with_thread(send_past_gate);
}

static void *meet_in_session(void *is_late) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    if (is_late) await_file();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "library", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
    return NULL;
}

// The program has only asked for one thread, and a library on another thread releases it.
static void late_session(void) {
    pthread_t thread;
    if (rank == 0) pthread_create(&thread, NULL, meet_in_session, &thread), receive(1, 0, WORLD), pthread_join(thread, NULL);
    else meet_in_session(NULL), send(4, 0, 0);
}

static void say_why(void) { fputs("the input file is missing\n", stderr); }

// Rank 1 gives up, and says why only after MPI_Finalize.
static void last_words(void) {
    if (rank == 1) atexit(say_why);
    else MPI_Barrier(WORLD);
}

// Sends past the budget for unexpected messages, which stalls both sides until the budget grows.
static void over_budget(void) {
    enum { BYTES = 4096, COUNT = 17000 };
    for (int i = 0; rank == 0 && i <= COUNT; i++) send(BYTES, 1, i == COUNT);
    for (int i = 0; rank == 1 && i <= COUNT; i++) receive(0, i == 0, WORLD);
}

static void after_a_death(void) {
    // Not a barrier, which the death could fail on a rank that is slow to leave it.
    if (rank != 2) send(4, 2, 0);
    for (int from = 0; rank == 2 && from < 2; from++) receive(from, 0, WORLD);
    if (rank == 2) raise(SIGKILL);
    receive(1 - rank, 7, WORLD);
}

static void traffic(void) {
    if (rank == 0) {
        nap();
        for (int i = 0; i < 100; i++) send(8, 1, 0);
        send(LARGE, 2, 0);
    }
    for (int i = 0; i < (rank == 1 ? 100 : rank == 2); i++) receive(0, 0, WORLD);
}

static MPI_Win open_window(void) {
    MPI_Win window;
    void *memory;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    return window;
}

static void never_started(void) {
    MPI_Group everyone, other;
    MPI_Win window = open_window();
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_excl(everyone, 1, &rank, &other);
    MPI_Win_post(other, 0, window);
    MPI_Win_wait(window);
}

static void lock_held(void) {
    MPI_Win window = open_window();
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
}

// The parent starts one child, which runs the case `name` too.
static MPI_Comm family_of(char *name) {
    MPI_Comm family;
    char program[4096] = {0};
    MPI_Comm_get_parent(&family);
    if (family == MPI_COMM_NULL && readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        MPI_Comm_spawn(program, (char *[]){name, NULL}, 1, MPI_INFO_NULL, 0, WORLD, &family, MPI_ERRCODES_IGNORE);
    return family;
}

static void parent_and_child(void) { receive(0, 7, family_of("parent_and_child")); }

static void child_left(void) {
    MPI_Comm parent, family = family_of("child_left");
    MPI_Comm_get_parent(&parent);
    MPI_Barrier(family);
    if (parent == MPI_COMM_NULL) receive(0, 7, family);
}

static void server(void) {
    MPI_Comm guest;
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    printf("port %s .\n", port);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &guest);
    receive(0, 7, guest);
    MPI_Comm_disconnect(&guest);
}

static void late_client(void) {
    MPI_Comm host;
    MPI_Comm_connect(getenv("PORT"), MPI_INFO_NULL, 0, WORLD, &host);
    await_file();
    MPI_Send(data, 4, MPI_CHAR, 0, 7, host);
    MPI_Comm_disconnect(&host);
}

static void no_memory(void) {
    MPI_Request request;
    long pages = 0;
    EXPECT(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages), 1);
    rlim_t limit = (rlim_t)pages * getpagesize() + (16 << 20);
    setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
    for (;;) MPI_Irecv(data, 4, MPI_CHAR, 0, 0, WORLD, &request);
}

static void no_descriptors(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (rank == 0 && dup(2) >= 0) continue;
    exchange(4);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(after_a_death), CASE(collectives), CASE(early_detach), CASE(everything), CASE(gated), CASE(large_sends),
    CASE(late_client), CASE(leftovers), CASE(lock_held), CASE(missed_barrier), CASE(never_ready),
    CASE(never_started), CASE(no_descriptors), CASE(no_memory), CASE(over_budget), CASE(parent_and_child),
    CASE(ring), CASE(roots), CASE(server), CASE(slow), CASE(small_sends), CASE(threads_blocked),
    CASE(threads_late), CASE(traffic), CASE(two_requests), CASE(undetached), CASE(wrong_comm), CASE(wrong_tag),
    CASE(child_left), CASE(idle_pool), CASE(last_words), CASE(late_session), CASE(threads_alarm), CASE(threads_forked),
    CASE(threads_idle), CASE(threads_joined), CASE(threads_sigchld), CASE(threads_timer),
};

int main(int argc, char **argv) {
    for (int i = 0; argc == 2 && i < LENGTH(cases); i++) {
        if (strcmp(argv[1], cases[i].name)) continue;
        if (strstr(argv[1], "threads")) begin_threads();
        else begin();
        cases[i].run();
        MPI_Finalize();
        if (rank == 0) puts("ok");
        return 0;
    }
    fputs("usage: stuck CASE\n", stderr);
    return 2;
}

// ranks: 3
// Runs the case that its argument names, and prints by how many MiB the peak memory of any rank grew. For "polls" it
// prints how many times as long a poll takes among thousands of pending requests.
#include "../c/check.h"
#include <sys/resource.h>

static char data[256 << 10];

static void send_to(int to, int tag, int bytes) { MPI_Send(data, bytes, MPI_BYTE, to, tag, WORLD); }
static void receive(int from, int tag) { MPI_Recv(data, sizeof data, MPI_BYTE, from, tag, WORLD, MPI_STATUS_IGNORE); }

// Buffered sends are received one by one, while an older one waits.
static void buffered(void) {
    void *buffer;
    int len;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (rank == 0) MPI_Bsend(data, sizeof data, MPI_BYTE, 2, 0, WORLD);
    for (int i = 0; i < 4000; i++) {
        if (rank == 0) MPI_Bsend(data, sizeof data, MPI_BYTE, 1, 0, WORLD), receive(1, 1);
        if (rank == 1) receive(0, 0), send_to(0, 1, 0);
    }
    MPI_Barrier(WORLD);
    if (rank == 2) receive(0, 0);
    MPI_Buffer_detach(&buffer, &len);
}

// Rank 0 waits for rank 2, which computes.
static void delay_rank_0(void) {
    if (rank == 2) sleep(6), send_to(0, 1, 0);
    if (rank == 0) receive(MPI_ANY_SOURCE, 1);
}

static void run_ahead(int count, int bytes) {
    delay_rank_0();
    for (int i = 0; i < count; i++) {
        if (rank == 1) send_to(0, 0, bytes);
        if (rank == 0) receive(1, 0);
    }
}

static void ahead(void) { run_ahead(8000, 128 << 10); }
static void ahead_empty(void) { run_ahead(3000000, 0); }

static void ahead_collective(void) {
    MPI_Comm pair;
    MPI_Comm_split(WORLD, rank / 2, rank, &pair);
    delay_rank_0();
    for (int i = 0; rank < 2 && i < 30000; i++) {
        MPI_Request request;
        MPI_Ibcast(data, 16384, MPI_BYTE, 1, pair, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

// Each communicator is freed with a message that nobody receives.
static void left_messages(void) {
    for (int i = 0; i < 20000; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        if (rank == 1) MPI_Send(data, 4096, MPI_BYTE, 0, 0, comm);
        MPI_Comm_free(&comm);
        if (i % 16 == 0) MPI_Barrier(WORLD);
    }
}

// Nothing uses a tag twice.
static void fresh_tags(void) {
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    for (int tag = 0; tag < 500000; tag++) {
        MPI_Comm comm;
        MPI_Request request;
        MPI_Comm_create_group(WORLD, group, tag, &comm);
        MPI_Comm_free(&comm);
        if (rank == 0) MPI_Psend_init(data, 1, 1, MPI_BYTE, 1, tag, WORLD, MPI_INFO_NULL, &request);
        if (rank == 1) MPI_Precv_init(data, 1, 1, MPI_BYTE, 0, tag, WORLD, MPI_INFO_NULL, &request);
        if (rank < 2) MPI_Request_free(&request);
        if (tag % 1024 == 0) MPI_Barrier(WORLD);
    }
}

// Two persistent collectives have the same tag, and ranks start them in different orders.
static void wrapped_tag(void) {
    int values[2] = {rank ? 0 : 111, rank ? 0 : 222};
    MPI_Request requests[2];
    MPI_Bcast_init(&values[0], 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    for (int i = 1; i <= 1 << 24; i++) {
        if (i > 1) MPI_Request_free(&requests[1]);
        MPI_Bcast_init(&values[1], 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    }
    MPI_Start(&requests[rank == 0]), MPI_Start(&requests[rank != 0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(values[0], 111), EXPECT(values[1], 222);
}

static double fastest_poll(void) {
    double best = 1e9;
    for (int batch = 0, flag; batch < 50; batch++) {
        double start = MPI_Wtime();
        for (int i = 0; i < 100; i++) MPI_Iprobe(1, 9, WORLD, &flag, MPI_STATUS_IGNORE);
        double time = MPI_Wtime() - start;
        best = time < best ? time : best;
    }
    return best;
}

static void polls(void) {
    enum { EACH = 4000 };
    static MPI_Request barriers[EACH], partitioned[EACH];
    double alone = rank == 0 ? fastest_poll() : 0;
    if (rank > 0) receive(0, 0);
    for (int i = 0; i < EACH; i++) {
        MPI_Request freed;
        MPI_Ibarrier(WORLD, &barriers[i]);
        if (rank == 0) MPI_Precv_init(data + i, 1, 1, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &partitioned[i]);
        if (rank == 1) MPI_Psend_init(data + i, 1, 1, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &partitioned[i]);
        if (rank < 2) MPI_Start(&partitioned[i]);
        if (rank == 0) MPI_Recv_init(NULL, 0, MPI_BYTE, 1, 1, WORLD, &freed), MPI_Start(&freed), MPI_Request_free(&freed);
        if (rank == 1) MPI_Pready(0, partitioned[i]), send_to(0, 1, 0);
    }
    if (rank == 0) printf("poll_ratio %.1f\n", fastest_poll() / alone), send_to(1, 0, 0), send_to(2, 0, 0);
    MPI_Waitall(EACH, barriers, MPI_STATUSES_IGNORE);
    if (rank < 2) MPI_Waitall(EACH, partitioned, MPI_STATUSES_IGNORE);
}

static long peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

#define CASE(name) {#name, name}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(buffered),      CASE(ahead),      CASE(ahead_empty), CASE(ahead_collective),
                 CASE(left_messages), CASE(fresh_tags), CASE(wrapped_tag), CASE(polls)};
    begin();
    int chosen = 0;
    while (argc > 1 && chosen < LENGTH(cases) && strcmp(argv[1], cases[chosen].name)) chosen++;
    EXPECT_TRUE(chosen < LENGTH(cases));
    long grown = -peak_mib();
    cases[chosen].run();
    grown += peak_mib();
    MPI_Allreduce(MPI_IN_PLACE, &grown, 1, MPI_LONG, MPI_MAX, WORLD);
    if (rank == 0) printf("grown_mib %ld\n", grown);
    return end();
}

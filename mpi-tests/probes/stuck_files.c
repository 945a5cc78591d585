// Programs that wait in calls on files, chosen by the first argument. Those that can finish print "ok".
#include "../c/io/disk.h"
#include "../c/io/forms.h"

// The pause is 20 of the tests' deadlock delays. After 60, mpiexec remarks on any transfer that has not ended.
enum { MINE = 1000, PAUSE_US = 400000, STALL_US = 100000000 };

static int data[MINE];
static MPI_File file;

static void write_data(enum form form) {
    OK(transfer((struct access){file, form, WRITE, 0, 0, data, MINE, MPI_INT}, NO_STATUS));
}

// Only rank 0 uses the disk, and the others wait for it.
static void slow_alone(enum form form) {
    view_plain(file, MPI_INT);
    disk.delay_us = PAUSE_US;
    if (rank == 0) write_data(form);
    MPI_Barrier(WORLD);
    EXPECT_FAULTS();
}
static void slow_blocking(void) { slow_alone(AT); }
static void slow_nonblocking(void) { slow_alone(I_AT); }

static void slow_together(enum form form) {
    disk.delay_us = PAUSE_US;
    write_data(form);
    EXPECT_FAULTS();
}
static void slow_collective(void) { slow_together(AT_ALL); }
static void slow_nonblocking_collective(void) { slow_together(I_AT_ALL); }

static void slow_sync(void) {
    write_data(AT);
    if (rank == 0) disk.delay_us = PAUSE_US;
    OK(MPI_File_sync(file));
    EXPECT_FAULTS();
}

// The others wait for the lock while one writes.
static void slow_atomic(void) {
    OK(MPI_File_set_atomicity(file, 1));
    view_plain(file, MPI_INT);
    if (rank == 0) disk.delay_us = PAUSE_US;
    else usleep(PAUSE_US / 10);
    write_data(AT);
    EXPECT_FAULTS();
}

// The disk outlasts any time limit. Rank 0 writes, and the others wait for it.
static void stalled_nonblocking(void) {
    view_plain(file, MPI_INT);
    disk.delay_us = STALL_US;
    if (rank == 0) write_data(I_AT);
    MPI_Barrier(WORLD);
}

// Rank 0 comes first, and holds the lock.
static void stalled_atomic(void) {
    OK(MPI_File_set_atomicity(file, 1));
    view_plain(file, MPI_INT);
    disk.delay_us = STALL_US;
    if (rank != 0) usleep(PAUSE_US);
    write_data(AT);
}

static void mixed_calls(void) {
    if (rank == 0) MPI_File_sync(file);
    else write_data(AT_ALL);
}

// Rank 1 waits for a message in place of joining in.
static void missed(enum form form) {
    if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 7, WORLD, NO_STATUS);
    else write_data(form);
}
static void missed_blocking(void) { missed(AT_ALL); }
static void missed_nonblocking(void) { missed(I_AT_ALL); }

static void missed_close(void) {
    if (rank == 1) MPI_Barrier(WORLD);
}

// Whatever served the requests is idle by the time of the deadlock.
static void after_requests(void) {
    write_data(I_AT), write_data(I_AT_ALL);
    MPI_Recv(data, 1, MPI_INT, NEXT, 7, WORLD, NO_STATUS);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(after_requests), CASE(missed_blocking), CASE(missed_close), CASE(missed_nonblocking), CASE(mixed_calls),
    CASE(slow_atomic), CASE(slow_blocking), CASE(slow_collective), CASE(slow_nonblocking),
    CASE(slow_nonblocking_collective), CASE(slow_sync), CASE(stalled_atomic), CASE(stalled_nonblocking),
};

int main(int argc, char **argv) {
    for (int i = 0; argc == 2 && i < LENGTH(cases); i++) {
        if (strcmp(argv[1], cases[i].name)) continue;
        begin();
        file = scratch();
        view_in_turn(file, 0, 1, MPI_INT);
        cases[i].run();
        OK(MPI_File_close(&file));
        return end();
    }
    fputs("usage: stuck_files CASE\n", stderr);
    return 2;
}

// lost_writer CASE VICTIM: that rank dies around a call on a file. If the others may go on, they get an error or
// finish, close the file, and write another.
#include "../c/faults/faults.h"
#include "../c/io/disk.h"
#include "../c/io/forms.h"

enum { MINE = 50000 };

static int data[MINE], victim;

static int write_data(MPI_File file, enum form form) {
    return transfer((struct access){file, form, WRITE, 0, 0, data, MINE, MPI_INT}, NO_STATUS);
}

// The victim never comes to the call.
static void absent(MPI_File file) {
    MPI_File other;
    lose(victim);
    for (enum form form = AT_ALL; form < FORMS; form++)
        if (is_collective(form)) EXPECT_CLASS(write_data(file, form), MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_File_sync(file), MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_File_set_size(file, 0), MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_File_open(WORLD, NAME, MPI_MODE_RDONLY, NO_INFO, &other), MPIX_ERR_PROC_FAILED);
    OK(write_data(file, AT));
}

// The victim dies as it writes the others' data.
static void aggregator(MPI_File file, enum form form) {
    disk.kills = rank == victim;
    EXPECT_CLASS(write_data(file, form), MPIX_ERR_PROC_FAILED);
}

// The victim dies in an atomic write, which the others' have to wait for.
static void lock_holder(MPI_File file) {
    OK(MPI_File_set_atomicity(file, 1));
    view_plain(file, MPI_INT);
    MPI_Barrier(WORLD);
    disk.kills = rank == victim;
    if (rank != victim) EXPECT_CLASS(MPI_Recv(NULL, 0, MPI_INT, victim, 0, WORLD, NO_STATUS), MPIX_ERR_PROC_FAILED);
    int class = class_of(write_data(file, AT));
    EXPECT_TRUE(class == MPI_SUCCESS || class == MPIX_ERR_PROC_FAILED);
}

static void survivors_write(void) {
    MPI_Comm survivors;
    OK(MPIX_Comm_shrink(WORLD, &survivors));
    MPI_File file = open_file(survivors, "again", SCRATCH);
    OK(write_data(file, ORDERED));
    OK(MPI_File_sync(file));
    MPI_Barrier(survivors);
    EXPECT(size_of(file), (size - 1) * sizeof data);
    OK(MPI_File_close(&file));
    MPI_Comm_free(&survivors);
}

int main(int argc, char **argv) {
    EXPECT(argc, 3);
    victim = atoi(argv[2]);
    begin();
    return_errors();
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_RDWR);
    // Every rank aggregates, several times.
    set_hint(file, "cb_nodes", "1000");
    set_hint(file, "cb_buffer_size", "65536");
    view_in_turn(file, 0, 1, MPI_INT);
    MPI_Barrier(WORLD);
    if (strcmp(argv[1], "absent") == 0) absent(file);
    else if (strcmp(argv[1], "lock_holder") == 0) lock_holder(file);
    else aggregator(file, strcmp(argv[1], "blocking") == 0 ? AT_ALL : I_AT_ALL);
    EXPECT_CLASS(MPI_File_close(&file), MPIX_ERR_PROC_FAILED);
    survivors_write();
    return end_among(size - 1);
}

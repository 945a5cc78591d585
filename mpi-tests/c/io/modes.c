// ranks: 1 3
// halyard: MPICH and Open MPI have one shared pointer for all opens of a file
// What each access mode does, and what a file tells of how it was opened.
#include "io.h"

static void inquiries(void) {
    int mode = SCRATCH | MPI_MODE_UNIQUE_OPEN, got, likeness;
    MPI_Comm reversed;
    MPI_Group want, group;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_group(reversed, &want);
    MPI_File file = open_file(reversed, NAME, mode);
    MPI_Comm_free(&reversed);
    OK(MPI_File_get_amode(file, &got));
    EXPECT(got, mode);
    OK(MPI_File_get_group(file, &group));
    MPI_Group_compare(group, want, &likeness);
    EXPECT(likeness, MPI_IDENT);
    MPI_Group_free(&group), MPI_Group_free(&want);

    // The order is that of the communicator, which the file outlives.
    char letter = 'a' + rank;
    OK(MPI_File_write_ordered(file, &letter, 1, MPI_BYTE, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS(&"cba"[3 - size], size);
    close_file(&file);
    EXPECT_FILES(0);
}

static void create_keeps_contents_and_heeds_umask(void) {
    struct stat status;
    umask(027);
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY);
    if (rank == 0) OK(MPI_File_write(file, "start", 5, MPI_BYTE, NO_STATUS));
    close_file(&file);
    EXPECT(stat(NAME, &status), 0);
    EXPECT(status.st_mode & 0777, 0640);
    file = open_file(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY);
    EXPECT(position_of(file), 0);
    close_file(&file);
    EXPECT_CONTENTS("start", 5);
}

// Only the pointers start at the end: unlike O_APPEND, the mode lets a write go anywhere.
static void append(void) {
    char letter = 'a' + rank;
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_WRONLY | MPI_MODE_APPEND);
    EXPECT(position_of(file), 5);
    EXPECT(shared_position_of(file), 5);
    MPI_Barrier(WORLD);
    OK(MPI_File_write_ordered(file, &letter, 1, MPI_BYTE, NO_STATUS));
    if (rank == 0) OK(MPI_File_write_at(file, 0, "S", 1, MPI_BYTE, NO_STATUS));
    close_file(&file);
    EXPECT_CONTENTS("Startabc", 5 + size);
    delete_file(NAME);
}

static void a_file_for_each_rank(void) {
    char name[32];
    int value = -1;
    sprintf(name, "own%d", rank);
    MPI_File file = open_file(SELF, name, SCRATCH);
    OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, NO_STATUS));
    OK(MPI_File_read_all(file, &value, 1, MPI_INT, NO_STATUS));
    EXPECT(value, rank);
    EXPECT_FILES(size);
    close_file(&file);
}

static void each_open_has_its_own_pointers(void) {
    MPI_File first = scratch(), second = open_file(WORLD, NAME, MPI_MODE_RDONLY);
    OK(MPI_File_seek(first, 7, MPI_SEEK_SET));
    OK(MPI_File_seek_shared(first, 9, MPI_SEEK_SET));
    EXPECT(position_of(second), 0);
    EXPECT(shared_position_of(second), 0);
    close_file(&second), close_file(&first);
}

int main(void) {
    begin_io();
    inquiries();
    create_keeps_contents_and_heeds_umask();
    append();
    a_file_for_each_rank();
    each_open_has_its_own_pointers();
    return end_io();
}

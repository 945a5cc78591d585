// ranks: 2
// halyard: MPICH refuses the prefix of a file system that it was built without
// A prefix that names a file system is dropped. Any other name is a path, whatever it holds.
#include "io.h"

static void names(const char *given, const char *path) {
    MPI_File file = open_file(WORLD, given, MPI_MODE_CREATE | MPI_MODE_WRONLY);
    close_file(&file);
    EXPECT(access(path, F_OK), 0);
    EXPECT_FILES(1);
    delete_file(given);
    EXPECT_FILES(0);
    file = open_file(WORLD, given, SCRATCH);
    close_file(&file);
    EXPECT_FILES(0);
}

// The file that goes is the one that was opened, and not one that its name means by then.
static void delete_on_close_after_a_change_of_directory(void) {
    MPI_File file = scratch();
    if (rank == 0) EXPECT(mkdir("inner", 0700), 0);
    MPI_Barrier(WORLD);
    EXPECT(chdir("inner"), 0);
    put_contents(WORLD, "kept", 4);
    close_file(&file);
    EXPECT_CONTENTS("kept", 4);
    delete_file(NAME);
    EXPECT(chdir(".."), 0);
    MPI_Barrier(WORLD);
    if (rank == 0) EXPECT(rmdir("inner"), 0);
}

// The standard asks for the same file at each rank, and not for the same name.
static void spelled_differently(void) {
    MPI_File file = open_file(WORLD, rank ? "./" NAME : "ufs:" NAME, SCRATCH);
    OK(MPI_File_write_ordered(file, rank ? "b" : "a", 1, MPI_BYTE, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS("ab", 2);
    close_file(&file);
}

int main(void) {
    const char *plain[] = {"run:1", "12:30:00.dat", ":", "./ufs:data", "ufs", "with space", "caf\xe9"};
    begin_io();
    names("ufs:data", "data");
    names("nfs:data", "data");
    names("lustre:./data", "data");
    names("ufs:run:1", "run:1");
    for (int i = 0; i < LENGTH(plain); i++) names(plain[i], plain[i]);
    delete_on_close_after_a_change_of_directory();
    spelled_differently();
    return end_io();
}

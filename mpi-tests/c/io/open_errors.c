// ranks: 3
// halyard: the texts are its own, and so is the class where the standard has a choice
// An open that fails anywhere fails everywhere, and says which file and why.
#include "io.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#define EXPECT_NO_OPEN(name, mode, class, text) expect_no_open(name, mode, class, text, __LINE__)

static void expect_no_open(const char *name, int mode, int class, const char *text, int line) {
    MPI_File file;
    expect_refused(MPI_File_open(WORLD, name, mode, NO_INFO, &file), class, text, line);
    expect(file == MPI_FILE_NULL, 1, "whether the handle is null", line);
}

// Root may open any file, unless it gives up its capabilities.
static void heed_permissions(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {0};
    EXPECT(syscall(SYS_capset, &header, none), 0);
}

static void bad_paths(void) {
    char long_name[300] = {0};
    memset(long_name, 'x', sizeof long_name - 1);
    EXPECT_NO_OPEN("nowhere", MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE, "nowhere");
    EXPECT_NO_OPEN("nowhere", MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE, "No such file");
    EXPECT_NO_OPEN(long_name, SCRATCH, MPI_ERR_BAD_FILE, "too long");
    EXPECT_NO_OPEN(".", MPI_MODE_RDWR, MPI_ERR_BAD_FILE, "directory");
    EXPECT_NO_OPEN(".", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE, "directory");
    EXPECT_NO_OPEN(NAME "/below", SCRATCH, MPI_ERR_BAD_FILE, NAME "/below");
    if (rank == 0) EXPECT(symlink("loop", "loop"), 0);
    MPI_Barrier(WORLD);
    EXPECT_NO_OPEN("loop", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE, "symbolic links");
    delete_file("loop");
}

static void permissions(void) {
    int modes[] = {MPI_MODE_RDONLY, MPI_MODE_WRONLY};
    for (int i = 0; i < 2; i++) {
        if (rank == 0) EXPECT(chmod(NAME, i ? S_IWUSR : S_IRUSR), 0);
        MPI_Barrier(WORLD);
        EXPECT_NO_OPEN(NAME, MPI_MODE_RDWR, MPI_ERR_ACCESS, "Permission denied");
        EXPECT_NO_OPEN(NAME, modes[!i], MPI_ERR_ACCESS, "Permission denied");
        MPI_File file = open_file(WORLD, NAME, modes[i]);
        close_file(&file);
    }
    if (rank == 0) EXPECT(chmod(NAME, S_IRUSR | S_IWUSR), 0);
    MPI_Barrier(WORLD);
}

// As when a path is on one host's own disk.
static void missing_at(int loner) {
    if (rank == 0) EXPECT(mkdir("empty", 0700), 0);
    MPI_Barrier(WORLD);
    if (rank == loner) EXPECT(chdir("empty"), 0);
    EXPECT_NO_OPEN(NAME, MPI_MODE_RDWR, MPI_ERR_NO_SUCH_FILE, NAME);
    if (rank == loner) EXPECT(chdir(".."), 0);
    MPI_Barrier(WORLD);
    if (rank == 0) EXPECT(rmdir("empty"), 0);
}

int main(void) {
    heed_permissions();
    begin_io();
    put_contents(WORLD, "kept", 4);
    bad_paths();
    permissions();
    for (int loner = 0; loner < size; loner++) missing_at(loner);
    EXPECT_CONTENTS("kept", 4);
    delete_file(NAME);
    return end_io();
}

// ranks: 1 3
// halyard: MPICH and Open MPI let some calls go in the wrong direction
// A file's errors return by default, with the standard's class at every rank, and an exclusive create succeeds once
// for the whole group.
#include "forms.h"

static int class_of_open(const char *name, int mode) {
    MPI_File file;
    return class_of(MPI_File_open(WORLD, name, mode, NO_INFO, &file));
}

static void bad_modes(void) {
    int modes[] = {
        0,
        MPI_MODE_CREATE,
        MPI_MODE_RDONLY | MPI_MODE_CREATE,
        MPI_MODE_RDONLY | MPI_MODE_EXCL,
        MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_WRONLY,
        MPI_MODE_RDONLY | MPI_MODE_RDWR,
        MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL,
    };
    for (int i = 0; i < LENGTH(modes); i++) EXPECT(class_of_open(NAME, modes[i]), MPI_ERR_AMODE);
}

static void wrong_direction(int mode, enum direction direction, int class) {
    int value = 0;
    MPI_File file = open_file(WORLD, NAME, mode);
    EACH_FORM(form)
        EXPECT_CLASS(transfer((struct access){file, form, direction, 0, 0, &value, 1, MPI_INT}, NO_STATUS), class);
    EXPECT(size_of(file), 0);
    close_file(&file);
}

int main(void) {
    int fresh = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;
    begin_io();
    EXPECT(class_of_open(NAME, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    EXPECT(class_of_open(NAME, MPI_MODE_RDWR), MPI_ERR_NO_SUCH_FILE);
    EXPECT(class_of_open("missing/" NAME, fresh), MPI_ERR_NO_SUCH_FILE);
    EXPECT_CLASS(MPI_File_delete(NAME, NO_INFO), MPI_ERR_NO_SUCH_FILE);
    bad_modes();
    EXPECT_FILES(0);
    wrong_direction(fresh, READ, MPI_ERR_ACCESS);
    wrong_direction(MPI_MODE_RDONLY, WRITE, MPI_ERR_READ_ONLY);
    EXPECT(class_of_open(NAME, fresh), MPI_ERR_FILE_EXISTS);
    EXPECT(class_of_open(NAME, fresh | MPI_MODE_DELETE_ON_CLOSE), MPI_ERR_FILE_EXISTS);
    delete_file(NAME);
    return end_io();
}

// ranks: 2
// halyard: MPICH returns success after a handler of the program's, and Open MPI has other classes
// A file starts with the error handler of MPI_FILE_NULL, which also serves calls that have no file yet.
#include "io.h"

static int calls, last_code;
static MPI_File last_file;

static void note(MPI_File *file, int *code, ...) { calls++, last_file = *file, last_code = *code; }

#define EXPECT_HANDLED(call, file, class) \
    (EXPECT_CLASS(call, class), EXPECT(calls--, 1), EXPECT_TRUE(last_file == (file)), EXPECT_CLASS(last_code, class))

static int has_handler(MPI_File file, MPI_Errhandler want) {
    MPI_Errhandler got;
    OK(MPI_File_get_errhandler(file, &got));
    int is_same = got == want;
    MPI_Errhandler_free(&got);
    return is_same;
}

int main(void) {
    MPI_Errhandler handler;
    MPI_File none;
    begin_io();
    put_contents(WORLD, "data", 4);
    MPI_File before = open_file(WORLD, NAME, MPI_MODE_RDONLY);
    EXPECT_TRUE(has_handler(MPI_FILE_NULL, MPI_ERRORS_RETURN) && has_handler(before, MPI_ERRORS_RETURN));

    MPI_File_create_errhandler(note, &handler);
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    MPI_File after = open_file(WORLD, NAME, MPI_MODE_RDONLY);
    EXPECT_TRUE(has_handler(after, handler) && has_handler(before, MPI_ERRORS_RETURN));
    EXPECT_HANDLED(MPI_File_open(WORLD, "none", MPI_MODE_RDONLY, NO_INFO, &none), MPI_FILE_NULL, MPI_ERR_NO_SUCH_FILE);
    EXPECT_HANDLED(MPI_File_delete("none", NO_INFO), MPI_FILE_NULL, MPI_ERR_NO_SUCH_FILE);
    EXPECT_CLASS(MPI_File_seek(before, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    EXPECT(calls, 0);

    // The files keep the handler alive.
    OK(MPI_File_set_errhandler(before, handler));
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
    MPI_Errhandler_free(&handler);
    EXPECT_HANDLED(MPI_File_seek(before, -1, MPI_SEEK_SET), before, MPI_ERR_ARG);
    EXPECT_HANDLED(MPI_File_write(after, "x", 1, MPI_BYTE, NO_STATUS), after, MPI_ERR_READ_ONLY);
    OK(MPI_File_call_errhandler(after, MPI_ERR_IO));
    EXPECT_TRUE(calls-- == 1 && last_file == after && last_code == MPI_ERR_IO);
    EXPECT_CLASS(MPI_File_delete("none", NO_INFO), MPI_ERR_NO_SUCH_FILE);
    EXPECT(calls, 0);

    close_file(&before), close_file(&after);
    delete_file(NAME);
    return end_io();
}

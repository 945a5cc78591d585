// A spawn that fails does so at every rank, says why, and leaves the job able to spawn.
// ranks: 2
// halyard: other launchers end the job or wait for ever
#include "processes.h"

static void expect_failure(const char *program, const char *cause) {
    MPI_Comm inter = WORLD;
    char text[MPI_MAX_ERROR_STRING];
    int codes[3] = {0, 0, -1}, length;
    int code = MPI_Comm_spawn(program, MPI_ARGV_NULL, 2, NO_INFO, 1, WORLD, &inter, codes);
    MPI_Error_string(code, text, &length);
    EXPECT_CLASS(code, MPI_ERR_SPAWN);
    if (!strstr(text, cause)) EXPECT_TEXT(text, cause);
    EXPECT_TRUE(inter == MPI_COMM_NULL && codes[2] == -1);
    for (int i = 0; i < 2; i++) EXPECT_CLASS(codes[i], MPI_ERR_SPAWN);
}

int main(int argc, char **argv) {
    begin();
    MPI_Comm inter = parents();
    if (inter != MPI_COMM_NULL) {
        MPI_Comm_disconnect(&inter);
        return end_child();
    }
    return_errors();
    expect_failure("./no-such-program", "no-such-program");
    expect_failure("true", "MPI_Init");
    expect_failure("false", "MPI_Init");

    int *ignore = MPI_ERRCODES_IGNORE;
    EXPECT_CLASS(MPI_Comm_spawn(NULL, NULL, 1, NO_INFO, 0, WORLD, &inter, ignore), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Comm_spawn(argv[0], NULL, 0, NO_INFO, 0, WORLD, &inter, ignore), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Comm_spawn(argv[0], NULL, 2000000000, NO_INFO, 0, WORLD, &inter, ignore), MPI_ERR_SPAWN);
    EXPECT_CLASS(MPI_Comm_spawn(argv[0], NULL, 1, NO_INFO, 2, WORLD, &inter, ignore), MPI_ERR_ROOT);
    EXPECT_CLASS(MPI_Comm_spawn_multiple(0, argv, NULL, &argc, NULL, 0, WORLD, &inter, ignore), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Comm_spawn_multiple(1, argv, NULL, &argc, NULL, 0, WORLD, &inter, ignore), MPI_ERR_ARG);

    MPI_Comm other;
    EXPECT(MPI_Comm_spawn(argv[0], NULL, 1, NO_INFO, 0, WORLD, &inter, ignore), MPI_SUCCESS);
    EXPECT_CLASS(MPI_Comm_spawn(argv[0], NULL, 1, NO_INFO, 0, inter, &other, ignore), MPI_ERR_COMM);
    EXPECT(MPI_Comm_disconnect(&inter), MPI_SUCCESS);
    return end();
}

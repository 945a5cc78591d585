// Several commands make one world, each with its own arguments, number and info.
// ranks: 2
#include <sys/stat.h>

#include "processes.h"

int main(int argc, char **argv) {
    begin();
    MPI_Comm inter = parents();
    if (inter != MPI_COMM_NULL) {
        int *appnum, is_set, has_arguments;
        MPI_Comm_get_attr(WORLD, MPI_APPNUM, &appnum, &is_set);
        EXPECT_TRUE(is_set && size == 3 && *appnum == (rank > 0));
        MPI_Bcast(&has_arguments, 1, MPI_INT, 0, inter);
        EXPECT(argc, has_arguments && rank > 0 ? 2 : 1);
        EXPECT(strcmp(strrchr(getcwd(NULL, 0), '/'), "/below") == 0, rank == 0);
        talk_across(inter, 2);
        MPI_Comm_free(&inter);
        EXPECT_TRUE(parents() == MPI_COMM_NULL);
        return end_child();
    }

    mkdir("below", 0700);
    char *commands[] = {argv[0], argv[0]}, *none[] = {NULL}, *one[] = {"one", NULL}, **arguments[] = {none, one};
    MPI_Info infos[] = {info_with("wdir", "below"), info_with("unknown_key", "is ignored")};
    for (int has_arguments = 0; has_arguments < 2; has_arguments++) {
        int counts[] = {1, 2}, codes[] = {-1, -1, -1};
        char ***given = has_arguments ? arguments : MPI_ARGVS_NULL;
        MPI_Comm_spawn_multiple(2, commands, given, counts, infos, 0, WORLD, &inter, codes);
        for (int i = 0; i < 3; i++) EXPECT(codes[i], MPI_SUCCESS);
        MPI_Bcast(&has_arguments, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, inter);
        talk_across(inter, 3);
        MPI_Comm_free(&inter);
    }
    return end();
}

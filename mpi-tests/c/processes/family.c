// Jobs that never met directly can talk: a spawned job spawns, and two ranks' separate children are bridged.
// ranks: 2
#include "processes.h"

// The parent, its child and its grandchild, in that order.
static MPI_Comm descend(char *program, int generation) {
    MPI_Comm line = SELF, inter;
    if (generation > 0) MPI_Intercomm_merge(parents(), 1, &line);
    for (; generation < 2; generation++) {
        char *arguments[] = {generation == 0 ? "1" : "2", NULL};
        MPI_Comm_spawn(program, arguments, 1, NO_INFO, generation, line, &inter, MPI_ERRCODES_IGNORE);
        MPI_Intercomm_merge(inter, 0, &line);
    }
    return line;
}

int main(int argc, char **argv) {
    begin();
    int generation = argc > 1 ? atoi(argv[1]) : 0, side = rank;
    MPI_Comm line = descend(argv[0], generation), cousins, everyone;
    talk_within(line, 3);
    MPI_Bcast(&side, 1, MPI_INT, 0, line);
    MPI_Intercomm_create(line, 0, WORLD, 1 - side, 5, &cousins);
    talk_across(cousins, 3);
    MPI_Intercomm_merge(cousins, side, &everyone);
    talk_within(everyone, 6);
    return generation == 0 ? end() : end_child();
}

// A child that ends after using sessions alone does not leave its parents waiting.
// ranks: 1
// fails: without calling MPI_Init
// halyard: reads the message
#include "processes.h"

int main(int argc, char **argv) {
    if (argc > 1) {
        MPI_Session session;
        MPI_Session_init(NO_INFO, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Session_finalize(&session);
        return 0;
    }
    begin();
    MPI_Comm inter;
    MPI_Comm_spawn(argv[0], (char *[]){"child", NULL}, 1, NO_INFO, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    return end();
}
